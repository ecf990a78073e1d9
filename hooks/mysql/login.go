package mysql

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

const (
	// loginTimeout is how long a client may take over its part of a login, as a server's connect_timeout.
	loginTimeout = 10 * time.Second

	// sessionCapabilities change what the server does, so clients that differ in them share no connection.
	sessionCapabilities = proto.CLIENT_FOUND_ROWS | proto.CLIENT_NO_SCHEMA | proto.CLIENT_ODBC |
		proto.CLIENT_LOCAL_FILES | proto.CLIENT_IGNORE_SPACE | proto.CLIENT_INTERACTIVE |
		proto.CLIENT_MULTI_STATEMENTS | proto.CLIENT_MULTI_RESULTS | proto.CLIENT_PS_MULTI_RESULTS |
		proto.CLIENT_CAN_HANDLE_EXPIRED_PASSWORDS
	// offeredCapabilities are those of the upstream's that clients are offered.
	offeredCapabilities = sessionCapabilities | proto.CLIENT_LONG_PASSWORD | proto.CLIENT_LONG_FLAG |
		proto.CLIENT_CONNECT_WITH_DB | proto.CLIENT_PROTOCOL_41 | proto.CLIENT_IGNORE_SIGPIPE |
		proto.CLIENT_TRANSACTIONS | proto.CLIENT_RESERVED | proto.CLIENT_SECURE_CONNECTION |
		proto.CLIENT_PLUGIN_AUTH | proto.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA
)

// greet sends the greeting, and reads the client's answer.
func (c *client) greet() (wire.Login, error) {
	theirs, err := c.hook.greeting()
	if err != nil {
		refusal := *explain(err)
		refusal.State = "" // the client's capabilities are not known yet
		return wire.Login{}, &refusal
	}
	ours := *theirs
	ours.ConnectionID = c.id
	ours.Capabilities &= offeredCapabilities
	if c.hook.listenerTLS != nil {
		ours.Capabilities |= proto.CLIENT_SSL
	}
	if ours.Plugin != proto.AUTH_CACHING_SHA2_PASSWORD {
		ours.Plugin = proto.AUTH_NATIVE_PASSWORD
	}
	_, _ = rand.Read(c.scramble[:]) // never fails
	for i, b := range c.scramble {
		c.scramble[i] = '%' + b%('~'-'%') // some clients take the scramble for text
	}
	ours.Scramble = c.scramble
	c.put(ours.Append(c.start()))

	_ = c.SetDeadline(time.Now().Add(loginTimeout))
	p, err := c.converse()
	if err == nil && c.hook.listenerTLS != nil && wire.IsTLSRequest(p) {
		if err = c.StartTLSServer(context.Background(), c.hook.listenerTLS); err != nil {
			return wire.Login{}, fmt.Errorf("TLS with the client: %w", err)
		}
		p, err = c.read(maxLoginPacket)
	}
	if err != nil {
		return wire.Login{}, err
	}
	login, err := wire.ParseLogin(p, ours.Capabilities)
	if err != nil {
		return login, &wire.Error{Code: proto.ER_HANDSHAKE_ERROR, State: "08S01", Message: "Bad handshake"}
	}
	c.capabilities, c.unoffered = login.Capabilities, login.Unoffered
	return login, nil
}

// logIn checks a login, gives the client a new session, and answers.
func (c *client) logIn(login wire.Login) error {
	_ = c.SetDeadline(time.Now().Add(loginTimeout))
	defer c.hook.newcomers.leave(login.User, c)
	password, err := c.learnPassword(login)
	_ = c.SetDeadline(time.Time{})
	if err != nil {
		return err
	}
	id := identity{login.User, password, login.Capabilities & sessionCapabilities, login.Collation}
	if a, known := c.hook.accounts.get(id); known {
		c.hook.pool.TryBorrow(a, lookout{})
	}
	r, err := c.hook.join(id)
	if err != nil {
		return explain(err)
	}
	if r.bySocket && c.co.Peer.UID != os.Geteuid() && !c.hook.table.LendSocketAuth {
		r.leave()
		return denied(login.User, "the server admits it by the proxy's system user, which is not lent to others; see lend_socket_auth")
	}
	c.enter(r)
	if login.Schema == "" {
		c.answerOK()
		return nil
	}
	c.call = call{command: proto.COM_INIT_DB, args: []byte(login.Schema), info: &initDB, atLogin: true, began: now(), reading: c.state}
	if err = c.use(c.call.args); err != nil && !errors.Is(err, errHangUp) {
		return explain(err)
	}
	return err
}

// lookout borrows nothing. It looks at idle connections, so that a login does
// not succeed here after the upstream has gone down.
type lookout struct{}

// Rate refuses the connection.
func (lookout) Rate(u *upstream) int {
	const every = 5 * time.Millisecond
	if t := now(); t-u.hook.lookedOut.get() > every {
		u.hook.lookedOut.set(t)
		u.Quiet()
	}
	return -1
}

func denied(user, why string) *wire.Error {
	return &wire.Error{Code: proto.ER_ACCESS_DENIED_ERROR, State: "28000", Message: fmt.Sprintf("Access denied for user '%s': hookproxy: %s", user, why)}
}
