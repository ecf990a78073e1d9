// Package http is the HTTP hook: routes to one upstream, and a forward proxy
// that also speaks CONNECT and SOCKS5 and may intercept TLS. It decides where a
// request goes and which connection it may share. Framing is left to http1 and
// socks5, and pooling to multiplex. It knows no other hook.
package http
