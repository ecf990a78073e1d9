package http

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/hookproxy/hookproxy/hooks/http/http1"
	"github.com/hookproxy/hookproxy/hooks/http/socks5"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// neverIntercept is the SOCKS5 password of a script that does not trust the proxy's CA.
const neverIntercept = "tunnel"

// opening is a client's request for a connection, by SOCKS5 or CONNECT.
type opening struct {
	*client
	streams    bool   // the client is PHP's streams, whose SNI name may be stale
	onlyTunnel bool   // its TLS is never opened
	hooked     bool   // the client is a script's curl, which gave an address in place of its URL's name
	name       string // behind that address, if the client has shown it
	blank      *lease // a connection that was dialed for it, until it shows what it speaks
}

// acceptSOCKS serves a SOCKS5 client up to its first request, and reports whether HTTP follows.
func (cl *client) acceptSOCKS() bool {
	method, err := readSOCKS(cl.conn, socks5.ParseGreeting)
	_, _ = cl.conn.Write(socks5.Choice(method))
	if cl.conn.Flush() != nil || err != nil || method == socks5.NoneAccepted {
		return false
	}
	o := opening{client: cl}
	defer o.letGo()
	if method == socks5.Password {
		login, err := readSOCKS(cl.conn, socks5.ParseLogin)
		if err != nil {
			return false
		}
		cl.co.Tie([]byte(login.User))
		o.onlyTunnel = login.Password == neverIntercept
		_, _ = cl.conn.Write(socks5.LoginAccepted())
		_ = cl.conn.Flush() // the next read fails too
	}
	request, err := readSOCKS(cl.conn, socks5.ParseRequest)
	if err == nil {
		o.hooked = cl.co.Script() != nil
		err = o.reach(net.JoinHostPort(request.Host, strconv.Itoa(int(request.Port))))
	}
	_, _ = cl.conn.Write(socks5.Reply(socksCode(err)))
	return cl.conn.Flush() == nil && err == nil && o.dispatch()
}

func readSOCKS[T any](conn *socket.Conn, parse func([]byte) (T, int, error)) (T, error) {
	for {
		message, size, err := parse(conn.Buffered())
		if err == nil && size == 0 {
			err = conn.Fill()
		}
		if err != nil || size > 0 {
			conn.Discard(size)
			return message, err
		}
	}
}

func socksCode(err error) socks5.Code {
	for cause, code := range map[error]socks5.Code{
		nil:                      socks5.Succeeded,
		socks5.ErrCommand:        socks5.CommandUnsupported,
		socks5.ErrAddress:        socks5.AddressUnsupported,
		errOwnListener:           socks5.NotAllowed,
		errConfined:              socks5.NotAllowed,
		syscall.ECONNREFUSED:     socks5.Refused,
		syscall.ENETUNREACH:      socks5.NetworkUnreachable,
		syscall.EHOSTUNREACH:     socks5.HostUnreachable,
		syscall.ETIMEDOUT:        socks5.TimedOut,
		context.DeadlineExceeded: socks5.TimedOut,
	} {
		if errors.Is(err, cause) {
			return code
		}
	}
	if errors.As(err, new(*net.DNSError)) {
		return socks5.HostUnreachable
	}
	return socks5.Failed
}

// acceptConnect serves a CONNECT request, and reports whether HTTP follows.
func (cl *client) acceptConnect(c *call) bool {
	request := &c.head
	if cl.fixed {
		cl.reject(badRequest(http.StatusMethodNotAllowed, "only a forward proxy takes CONNECT"))
		return false
	}
	if token := request.Get(http1.HookproxyScript); token != nil {
		cl.co.Tie(token)
	}
	// A certificate for any name is issued to streams, so no other host may pose as them.
	o := opening{client: cl, streams: cl.hook.table.HookStreams && cl.co.Peer.IsLocal() && request.Legacy && !request.Has(http1.Host)}
	defer o.letGo()
	version := string(request.Line[len(request.Line)-len("HTTP/1.1"):])
	if c.failure = o.reach(string(request.Target)); c.failure != nil {
		c.fail()
		cl.conn.Linger(lingerLimit)
		return false
	}
	c.recycle()
	_, _ = cl.conn.Write([]byte(version + " 200 Connection established\r\n\r\n"))
	return cl.conn.Flush() == nil && o.dispatch()
}

// reach makes hostPort the target, and fails if a direct connection to it would.
func (o *opening) reach(hostPort string) error {
	o.relax()
	o.unpin()
	named, err := parseOrigin(hostPort, true)
	if err != nil {
		return badRequest(http.StatusBadRequest, "the target is not a host and a port")
	}
	o.fixed, o.authority = true, ""
	o.target = target{endpoint: endpoint{address: named.address, confined: o.confined()}}
	if o.viaParent("") != o.target.endpoint {
		return nil // how to ask the parent depends on what the client speaks
	}
	err = o.prove()
	o.wantsName = o.hooked && (o.blank != nil || o.detour != nil)
	return err
}

// prove makes sure that the target, or a stand-in for it, is up. A pooled
// connection that is still open is proof enough, and costs no round trip.
func (o *opening) prove() error {
	for {
		o.detour = nil
		l, err := o.borrow(o.target, need{purpose: forProof})
		switch {
		case err != nil:
			return err
		case l.Conn.blank && (time.Since(l.Conn.rested) < recent || l.Conn.Quiet()):
			o.blank = l
			return nil
		}
		quiet := !l.Conn.blank && l.Conn.Quiet()
		if l.Release(quiet); quiet {
			return nil
		}
	}
}

func (o *opening) viaParent(alias string) endpoint {
	if o.hook.parent == nil {
		return o.target.endpoint
	}
	return o.hook.parent.reach(o.target.endpoint, alias, false)
}

// borrow gets a connection before the client has made a request. A wait for
// one counts as a call, so that it is listed and can be canceled.
func (o *opening) borrow(to target, n need) (*lease, error) {
	c := o.newCall()
	defer c.recycle()
	c.target, c.need = to, n
	c.need.name = to.name
	if l := o.hook.pool.TryBorrow(to.endpoint, &c.need); l != nil {
		if !l.Conn.blank || to.name == "" {
			if !l.Conn.blank {
				o.hook.service.Stats.Saved.Add(1)
			}
			return l, nil
		}
		l.Release(true)
	}
	c.text = append(c.text, http.MethodConnect+" "+to.address.Target...)
	if to.name != "" {
		c.text = append(c.text[:0], "TLS "+to.name...)
	}
	o.co.Begin(c.text)
	o.co.OnInterrupt(c)
	borrow := (*call).borrow
	if o.hooked && n.purpose == forProof {
		borrow = o.race
	}
	l, err := borrow(c)
	if c.failure = err; err != nil {
		o.co.End(multiplex.Failed)
		c.logFailure(o.co.Log())
		return nil, err
	}
	o.co.End(multiplex.Relayed)
	return l, nil
}

// letGo hands the blank connection to the pool, where the client's first call will find it.
func (o *opening) letGo() {
	if o.blank != nil {
		o.blank.Release(len(o.blank.Conn.conn.Buffered()) == 0)
		o.blank = nil
	}
}
