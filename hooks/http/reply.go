package http

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/hooks/http/http1"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// maxReplyHead is above what curl accepts.
const maxReplyHead = 512 << 10

// errBadReply marks a fault in the upstream's message, which is no fault of the client's.
var errBadReply = errors.New("bad reply")

// readReply relays interim replies, and parses the final one's head into c.head.
func (c *call) readReply(conn *socket.Conn) error {
	for seen := 0; ; {
		p := conn.Buffered()
		size := http1.HeadSize(p, seen)
		switch {
		case !http1.CouldBeReply(p):
			return fmt.Errorf("%w: it is not HTTP/1", errBadReply)
		case size > maxReplyHead || size == 0 && len(p) > maxReplyHead:
			return fmt.Errorf("%w: its headers are larger than %d KiB", errBadReply, maxReplyHead>>10)
		case size == 0:
			seen = len(p)
			if err := c.fill(conn, false); err != nil {
				return err
			}
			continue
		}
		if err := c.head.ParseReply(p[:size], c.headOnly); err != nil {
			return err
		}
		conn.Discard(size)
		if !c.head.Interim() {
			return nil
		}
		if seen, c.replying = 0, len(conn.Buffered()) > 0; !c.legacy { // RFC 9110, section 15.2
			c.scratch = appendReply(c.scratch[:0], &c.head, c.manner, false)
			_, _ = c.sink.Write(c.scratch)
			if c.sink.Flush() != nil {
				return multiplex.ErrClientLeft
			}
		}
	}
}

// relayReply passes on the reply whose head has been read.
func (c *call) relayReply(up *upstream, conn *socket.Conn) error {
	reply := &c.head
	unchunk := c.legacy && reply.Body.Chunked()
	lastOfUpstream := reply.Close || c.legacy && !reply.KeepAlive
	c.spoilt = c.spoilt || lastOfUpstream
	switch {
	case reply.Status == http.StatusSwitchingProtocols && (!c.upgrade || c.client == nil):
		return c.broke(conn, fmt.Errorf("%w: it switches protocols unasked", errBadReply))
	case reply.Status == http.StatusSwitchingProtocols:
		c.ending = switched
	case c.last || lastOfUpstream || unchunk:
		c.ending = closeDown
	}
	if reply.Has(http1.KeepAlive) {
		up.idleLimit = time.Duration(min(reply.KeepAliveSeconds(), math.MaxInt32)) * time.Second
	}
	c.scratch = appendReply(c.scratch[:0], reply, c.manner, c.ending == closeDown)
	_, _ = c.sink.Write(c.scratch) // a failure is kept for Flush
	c.answered, c.unframed = true, unchunk || reply.Body.UntilClose()

	err := relayBody(c.sink, conn, &reply.Body, unchunk, func() error {
		err := c.fill(conn, false)
		if limit := c.hook.table.StallTimeout; limit > 0 && c.client != nil {
			_ = c.client.SetWriteDeadline(time.Now().Add(limit)) // a client that stops reading stalls the body too
		}
		return err
	}, func() {})
	switch {
	case err == nil:
		return nil
	case reply.Body.UntilClose() && errors.Is(err, io.EOF):
		// Many servers, Python's among them, send no close_notify, and most clients accept that. The client judges.
		if conn.Truncated() {
			c.ending = cutOff
		}
		return nil
	case errors.Is(c.sink.Flush(), os.ErrDeadlineExceeded):
		return errStalled
	case c.sink.Flush() != nil:
		return multiplex.ErrClientLeft
	}
	return c.broke(conn, err)
}

// relayBody copies a body from src to dst as it comes, with its chunk framing
// unless unchunk is set. It flushes dst before each wait, but not at the end.
// fill reads more from src, and last is called before the last bytes are written.
func relayBody(dst sink, src *socket.Conn, body *http1.Body, unchunk bool, fill func() error, last func()) error {
	for !body.Done() {
		if len(src.Buffered()) == 0 {
			if err := dst.Flush(); err != nil {
				return err
			}
			if err := fill(); err != nil {
				return err
			}
		}
		p, n, wanted := src.Buffered(), 0, true
		var err error
		if unchunk {
			n, wanted, err = body.Next(p)
		} else {
			n, err = body.Span(p)
		}
		src.Discard(n)
		if body.Done() {
			last()
		}
		if err == nil && wanted {
			_, err = dst.Write(p[:n])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// broke notes how the upstream's connection failed, so that the client's can fail alike.
func (c *call) broke(conn *socket.Conn, err error) error {
	if fault, ok := errors.AsType[*http1.Error](err); ok {
		err = fmt.Errorf("%w: %s", errBadReply, fault.Reason)
	}
	switch {
	case errors.Is(err, socket.ErrStale):
	case errors.Is(err, syscall.ECONNRESET):
		c.ending = reset
	case errors.Is(err, io.EOF):
		if c.ending = closeDown; conn.Truncated() {
			c.ending = cutOff
		}
		err = fmt.Errorf("the upstream closed the connection before the end of its reply: %w", err)
	default:
		c.ending = cutOff
	}
	// Some servers want a client certificate only once they have seen the path.
	if strings.Contains(err.Error(), "tls: no renegotiation") {
		c.hook.learn(cannotBeOpened, c.target)
	}
	return err
}

// fail ends a call that has no whole reply. What would be a transport error
// directly is one here too; only the proxy's own refusals get a status.
func (c *call) fail() {
	fault, isFault := errors.AsType[*http1.Error](c.failure)
	c.ending = max(c.ending, closeDown)
	switch {
	case c.answered && c.unframed:
		c.ending = reset // a close would pass for the body's end
	case c.answered:
	case isFault:
		c.ending = closeDown
		writeError(c.sink, fault.Status, fault)
	case errors.Is(c.failure, multiplex.ErrExhausted):
		writeError(c.sink, http.StatusServiceUnavailable, multiplex.ErrExhausted)
	default:
		for _, refusal := range []error{errOwnListener, errConfined} {
			if errors.Is(c.failure, refusal) {
				writeError(c.sink, http.StatusForbidden, refusal)
			}
		}
	}
}

// logFailure names the cause, which the client is not told.
func (c *call) logFailure(log *zap.Logger) {
	if c.failure != nil && !errors.Is(c.failure, multiplex.ErrClientLeft) {
		log.Warn("call failed", zap.String("call", c.hook.Describe(c.text)), zap.String("upstream", c.target.address.String()), zap.Error(c.failure))
	}
}
