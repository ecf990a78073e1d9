package testbed

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"sync/atomic"
)

// OriginOptions describes an HTTP server.
type OriginOptions struct {
	Handler http.Handler
	// Addr is where it listens. The default is a free port of 127.0.0.1.
	Addr string
	// Cert turns on HTTPS.
	Cert *Cert
	// ClientCA makes an HTTPS origin demand a client certificate from this authority.
	ClientCA *CA
	// HTTP2 makes an HTTPS origin offer HTTP/2.
	HTTP2 bool
}

// Origin is an HTTP server in this process that counts what reaches it.
type Origin struct {
	// Addr is "host:port", and URL is that with its scheme and no final slash.
	Addr, URL string

	gauge    *gauge
	requests atomic.Int64
}

// StartOrigin starts an HTTP server.
func (b *Bed) StartOrigin(options OriginOptions) (*Origin, error) {
	listener, err := listenOn(options.Addr)
	if err != nil {
		return nil, err
	}
	o := &Origin{Addr: listener.Addr().String(), gauge: listener}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			o.requests.Add(1)
			options.Handler.ServeHTTP(w, r)
		}),
		ErrorLog:  log.New(io.Discard, "", 0),
		Protocols: new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(options.HTTP2)
	b.OnClose(server.Close)
	if options.Cert == nil {
		o.URL = "http://" + o.Addr
		go func() { _ = server.Serve(listener) }()
		return o, nil
	}
	o.URL = "https://" + o.Addr
	server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{options.Cert.TLS}}
	if options.ClientCA != nil {
		server.TLSConfig.ClientAuth, server.TLSConfig.ClientCAs = tls.RequireAndVerifyClientCert, options.ClientCA.Pool
	}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	return o, nil
}

// Connections counts the origin's connections.
func (o *Origin) Connections() Count { return o.gauge.Connections() }

// Requests returns how many requests have reached the handler.
func (o *Origin) Requests() int { return int(o.requests.Load()) }
