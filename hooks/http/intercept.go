package http

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"path/filepath"
	"slices"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/hooks/http/ca"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// otherTLSPorts belong to protocols other than HTTP that open with TLS: SMTP,
// NNTP, LDAP, DNS, FTP, telnet, IMAP, POP3, AMQP and MQTT. Their clients name
// no protocol in the handshake, and neither do some HTTP clients.
var otherTLSPorts = []int{465, 563, 636, 853, 989, 990, 992, 993, 995, 5671, 8883}

// certificateKey carries the certificate for one handshake in its context.
type certificateKey struct{}

func newClientTLS() *tls.Config {
	return &tls.Config{
		NextProtos: []string{"http/1.1", "http/1.0"},
		// This hop is short, and a hybrid key exchange or small first records would only cost time.
		CurvePreferences:            []tls.CurveID{tls.X25519, tls.CurveP256},
		DynamicRecordSizingDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return hello.Context().Value(certificateKey{}).(*tls.Certificate), nil
		},
	}
}

// dispatchTLS opens the client's TLS if that is wanted and possible, and
// tunnels it otherwise. It reports whether HTTP follows.
func (o *opening) dispatchTLS() bool {
	h, host := o.hook, o.target.address.Host()
	o.expectHeader()
	hello := peekHello(o.conn)
	o.relax()
	if o.wantsName = false; o.hooked {
		o.steer(hello.ServerName)
	}
	shown := cmp.Or(hello.ServerName, host)
	to := target{o.viaParent(hello.ServerName), shown}
	if o.streams {
		to = target{o.viaParent(""), host}
	}
	listed := h.intercept.has(to.name) || h.intercept.has(host)
	// With a stale name in its hello, the client would be shown the wrong site.
	canTunnel := canonicalHost(shown) == canonicalHost(to.name)
	o.lowerCase = slices.Contains(hello.SupportedProtos, "h2")
	o.http2 = o.http2 && !o.streams && (o.lowerCase || len(hello.SupportedProtos) == 0)

	if !listed && !o.streams || o.onlyTunnel || !o.mayBeHTTP1(hello) || canTunnel && h.knows(cannotBeOpened, to) {
		if !listed && !h.knows(wasTunnelled, to) {
			o.co.Log().Info("HTTPS is tunnelled, and so not pooled; to pool it, add the host to intercept", zap.String("host", to.name))
			h.learn(wasTunnelled, to)
		}
		o.openTunnel(hello.ServerName)
		return false
	}

	// The upstream's handshake comes first, so that its outcome can still decide the client's.
	o.letGo()
	wantsCertificate, err := o.meet(to)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case distrusted && (listed || !canTunnel):
		// The client fails as it would directly; if it verifies nothing, it is still sent no further.
		_ = o.acceptTLS(h.authority.Untrusted(shown))
		return false
	case canTunnel && (wantsCertificate || errors.Is(err, errHandshake) && !errors.Is(err, context.DeadlineExceeded)):
		o.co.Log().Info("HTTPS is left to the client, and so not pooled", zap.String("host", to.name),
			zap.Bool("asks_for_client_certificate", wantsCertificate), zap.Error(err))
		if wantsCertificate || distrusted {
			h.learn(cannotBeOpened, to)
		}
		o.openTunnel(hello.ServerName)
		return false
	case err != nil:
		return false
	}
	if err := o.acceptTLS(h.authority.Issue(shown)); err != nil {
		o.co.Log().Warn("the client did not accept the proxy's certificate; make it trust the CA, as php-config does for curl and streams, or take the host out of intercept",
			zap.String("host", to.name), zap.String("ca", filepath.Join(h.service.Runtime.StateDir, ca.CertificateFile)), zap.Error(err))
		return false
	}
	o.target = to
	return true
}

func (o *opening) mayBeHTTP1(hello *tls.ClientHelloInfo) bool {
	if len(hello.SupportedProtos) > 0 {
		return slices.Contains(hello.SupportedProtos, "http/1.1") || slices.Contains(hello.SupportedProtos, "http/1.0")
	}
	return slices.ContainsFunc(hello.SupportedVersions, func(version uint16) bool { return version >= tls.VersionTLS12 }) &&
		!slices.Contains(otherTLSPorts, portOf(o.target.address))
}

// meet makes sure that the pool has a verified connection to the target.
func (o *opening) meet(to target) (wantsCertificate bool, err error) {
	l, err := o.borrow(to, need{http2: o.http2})
	if err != nil {
		return false, err
	}
	wantsCertificate = l.Conn.wantsCertificate
	l.Release(true)
	return wantsCertificate, nil
}

func (o *opening) acceptTLS(certificate *tls.Certificate, err error) error {
	if err != nil {
		return err
	}
	o.expectHeader()
	defer o.relax()
	return o.conn.StartTLSServer(context.WithValue(context.Background(), certificateKey{}, certificate), o.hook.clientTLS)
}

// peekHello parses a ClientHello and leaves it unread. The result is empty if the bytes are something else.
func peekHello(conn *socket.Conn) *tls.ClientHelloInfo {
	found := new(tls.ClientHelloInfo)
	_ = tls.Server(&peeker{Conn: conn.Unbuffered(), conn: conn}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			found = hello
			return nil, io.EOF
		},
	}).Handshake()
	return found
}

// peeker reads a connection without consuming it, and drops what is written.
type peeker struct {
	net.Conn
	conn *socket.Conn
	at   int
}

func (p *peeker) Read(into []byte) (int, error) {
	if p.at > maxRequestHead {
		return 0, bytes.ErrTooLarge
	}
	if _, err := p.conn.Peek(p.at + 1); err != nil {
		return 0, err
	}
	n := copy(into, p.conn.Buffered()[p.at:])
	p.at += n
	return n, nil
}

func (p *peeker) Write(dropped []byte) (int, error) { return len(dropped), nil }
