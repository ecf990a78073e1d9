package http

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/hookproxy/hookproxy/hooks/http/http1"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// sendWhole is the common case, which needs no second goroutine.
func (c *call) sendWhole(up *upstream, conn *socket.Conn, aged bool) error {
	c.write(up, conn)
	if !aged {
		_ = conn.Flush() // a reply may have come all the same, and the read tells
	}
	err := c.fill(conn, aged)
	if err == nil {
		err = c.readReply(conn)
	}
	// A close acknowledges all that had arrived before it. If it covers nothing of
	// the request, the two crossed on the wire, as did a 408 that explains the close.
	closed := errors.Is(err, io.EOF) && !c.replying || err == nil && c.head.Status == http.StatusRequestTimeout
	if aged && closed && conn.Unacknowledged() >= len(c.request) {
		return socket.ErrStale
	}
	if err != nil {
		return c.broke(conn, err)
	}
	return c.relayReply(up, conn)
}

// sendInParts uploads while it reads replies, since the upstream may answer
// first: with 100 Continue, with a refusal, or with a stream of its own.
func (c *call) sendInParts(up *upstream, conn *socket.Conn, aged bool) error {
	if aged && !conn.Quiet() {
		return socket.ErrStale
	}
	streamed := !c.body.Done()
	if c.upload.Store(finishing); streamed {
		c.upload.Store(uploading)
	}
	done := make(chan struct{})
	c.hook.service.Go(func() {
		defer close(done)
		c.write(up, conn)
		c.uploadBody(conn)
	})
	err := c.readReply(conn)
	if err == nil {
		// A server that answers early may take the rest of the body for a request.
		c.spoilt = c.upload.Load() == uploading
		err = c.relayReply(up, conn)
	} else {
		err = c.broke(conn, err)
	}
	if err == nil && c.upload.Load() != uploaded {
		if c.sink.Flush() != nil {
			err = multiplex.ErrClientLeft
		} else if c.ending == closeDown && streamed {
			_ = c.client.CloseWrite()
		}
	}
	if err != nil && c.upload.Swap(broken) != uploaded {
		if _ = conn.Close(); streamed {
			_ = c.client.SetReadDeadline(longAgo)
		}
	}
	<-done
	if c.upload.Swap(uploaded) != uploaded {
		c.spoilt, c.ending = true, max(c.ending, closeDown)
	}
	return err
}

func (c *call) write(up *upstream, conn *socket.Conn) {
	if up.urlPrefix != "" {
		c.hook.parent.writeRequest(up, c.request)
	} else {
		_, _ = conn.Write(c.request) // a failure is kept for Flush
	}
}

// uploadBody relays the rest of the request. A body that the client cuts or
// garbles kills the call, so that the upstream never takes it for whole.
func (c *call) uploadBody(conn *socket.Conn) {
	state := int32(broken)
	defer func() { c.upload.Store(state) }()
	err := relayBody(conn, c.client, &c.body, false, func() error {
		limit, _ := c.silence(true)
		if limit == 0 {
			return c.client.Fill()
		}
		if _ = c.client.SetReadDeadline(time.Now().Add(limit)); c.upload.Load() == broken {
			return errStalled
		}
		err := c.client.Fill()
		_ = c.client.SetReadDeadline(time.Time{})
		_ = conn.SetWriteDeadline(time.Now().Add(limit))
		return err
	}, func() { c.upload.CompareAndSwap(uploading, finishing) })
	if err == nil {
		err = conn.Flush()
	}
	switch {
	case err == nil:
		state = uploaded
	case c.upload.Load() == broken: // the reply has failed first
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.kill(errStalled)
	case conn.Failed(): // the upstream has closed, and its reply may say why
	case errors.As(err, new(*http1.Error)):
		c.kill(err)
	default:
		c.kill(multiplex.ErrClientLeft)
	}
}
