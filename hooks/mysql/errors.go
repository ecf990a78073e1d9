package mysql

import (
	"errors"
	"fmt"
	"syscall"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
	"github.com/hookproxy/hookproxy/multiplex"
)

const (
	// codeCannotConnect is how client libraries report a server that they cannot reach.
	codeCannotConnect = 2002

	codeConnectionKilled = 1927 // MariaDB
	codeSessionKilled    = 3169 // MySQL
)

var (
	// errUpstream marks what ends a client for the upstream's sake. The client
	// sees its connection close, as it would have directly.
	errUpstream   = errors.New("the upstream failed")
	errServerGone = fmt.Errorf("%w: the client's server has gone, or is no longer the primary", errUpstream)
)

// upstreamFailure keeps only the text of err, so that no refusal inside it is taken for the answer to a call.
func upstreamFailure(err error) error {
	if errors.Is(err, errUpstream) {
		return err
	}
	return fmt.Errorf("%w: %s", errUpstream, err.Error())
}

// explain returns the error for a client whose call, or login, did not get to the upstream.
func explain(err error) *wire.Error {
	if refusal := refusalIn(err); refusal != nil {
		return &wire.Error{Code: refusal.Code, State: stateOf(refusal), Message: refusal.Message}
	}
	e := &wire.Error{Code: codeCannotConnect, State: "HY000", Message: "hookproxy: " + err.Error()}
	switch {
	case errors.Is(err, multiplex.ErrExhausted):
		e.Code, e.State, e.Message = proto.ER_CON_COUNT_ERROR, "08004", "Too many connections: "+e.Message
	case isInterruption(err):
		e.Code, e.State, e.Message = proto.ER_QUERY_INTERRUPTED, "70100", "Query execution was interrupted: "+e.Message
	case errors.Is(err, syscall.ECONNREFUSED):
		e.Message = "Connection refused: " + e.Message // Laravel retries on these words
	}
	return e
}

// stateOf supplies the SQLSTATE that an error in place of a greeting lacks.
func stateOf(e *wire.Error) string {
	if e.State == "" {
		return "HY000"
	}
	return e.State
}

func isInterruption(err error) bool {
	return errors.Is(err, multiplex.ErrCanceled) || errors.Is(err, multiplex.ErrCallTimeout)
}

// endsConnection reports whether a server hangs up after sending this error.
func endsConnection(code uint16) bool {
	return code >= proto.ER_ABORTING_CONNECTION && code <= proto.ER_NET_WRITE_INTERRUPTED ||
		code == proto.ER_SERVER_SHUTDOWN || code == codeConnectionKilled || code == codeSessionKilled
}
