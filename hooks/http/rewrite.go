package http

import (
	"net/http"

	"github.com/hookproxy/hookproxy/hooks/http/http1"
)

const crlf = "\r\n"

// manner is what the handling of a call needs to know of its request.
type manner struct {
	headOnly      bool // the method is HEAD
	legacy        bool // HTTP/1.0
	last          bool // the client closes afterwards
	upgrade       bool
	hasBody       bool
	expects       bool // 100 Continue
	authenticates bool // the connection, not the request: NTLM and Negotiate (RFC 4559)
	needsHTTP1    bool // HTTP/2 would not carry it unchanged
}

func mannerOf(request *http1.Head, target []byte) manner {
	m := manner{headOnly: request.Is(http.MethodHead), legacy: request.Legacy, last: request.Close, upgrade: request.Upgrade}
	m.hasBody, m.expects = !request.Body.Done(), request.Has(http1.Expect)
	for i := 0; request.Has(http1.Authorization) && i < len(request.Fields); i++ {
		f := &request.Fields[i]
		m.authenticates = m.authenticates || f.Kind == http1.Authorization && (f.Says("ntlm") || f.Says("negotiate") || f.Says("kerberos"))
	}
	// net/http takes a target that opens with two slashes for a host.
	oddTarget := len(target) == 0 || target[0] != '/' || len(target) > 1 && target[1] == '/'
	m.needsHTTP1 = m.legacy || m.upgrade || m.authenticates || oddTarget || request.Body.Chunked() || m.expects
	return m
}

// appendRequest writes the head that goes upstream: the client's own lines but
// for those meant for this hop (RFC 9110, section 7.6.1). host is written if
// the client sent none, or if replace is set.
func appendRequest(dst []byte, request *http1.Head, target []byte, host string, replace bool) []byte {
	dst = append(append(dst, request.Method...), ' ')
	if len(target) == 0 || target[0] == '?' {
		dst = append(dst, '/')
	}
	dst = append(append(dst, target...), request.Line[len(request.Line)-len(" HTTP/1.1"):]...)
	dst = append(dst, crlf...)
	if host != "" && !request.Has(http1.Host) {
		dst = append(append(append(dst, "Host: "...), host...), crlf...)
	}
	for i := range request.Fields {
		switch f := &request.Fields[i]; {
		case f.Kind == http1.Host && replace:
			dst = append(append(append(append(dst, f.Name...), ": "...), host...), crlf...)
		case travels(f, request.Upgrade):
			dst = append(append(dst, f.Line...), crlf...)
		}
	}
	if request.Legacy && !request.Upgrade {
		dst = append(dst, "Connection: keep-alive\r\n"...)
	}
	return append(dst, crlf...)
}

// travels reports whether a request's field goes upstream.
func travels(f *http1.Field, upgrade bool) bool {
	switch f.Kind {
	case http1.Connection, http1.Upgrade, http1.Nominated:
		return upgrade // after which the two hops are one
	case http1.TE:
		return f.Says("trailers") // they are relayed, and gRPC insists on the promise
	case http1.KeepAlive, http1.ProxyAuthorization, http1.ProxyConnection,
		http1.HookproxyClaim, http1.HookproxyOrigin, http1.HookproxyScript, http1.HookproxyStart, http1.HookproxyWait:
		return false
	}
	return true
}

// appendReply writes the head that goes to the client. Connection keeps its
// place among the lines, but speaks of the client's hop.
func appendReply(dst []byte, reply *http1.Head, m manner, closing bool) []byte {
	dst = append(append(dst, reply.Line...), crlf...)
	final, told := reply.Status >= http.StatusOK, false
	for i := range reply.Fields {
		f, keep := &reply.Fields[i], true
		switch f.Kind {
		case http1.Connection:
			if final && !told {
				dst, told = appendConnection(dst, f, reply, closing), true
			}
			keep = !final
		case http1.KeepAlive, http1.ProxyConnection, http1.Nominated:
			keep = !final
		case http1.ContentLength:
			keep = !reply.Has(http1.TransferEncoding) // RFC 9112, section 6.3
		case http1.TransferEncoding:
			keep = !m.legacy
		}
		if keep {
			dst = append(append(dst, f.Line...), crlf...)
		}
	}
	if final && !told && closing && !m.legacy && !reply.Legacy && (m.last || !reply.Body.UntilClose()) {
		dst = append(dst, "Connection: close\r\n"...)
	}
	return append(dst, crlf...)
}

func appendConnection(dst []byte, original *http1.Field, reply *http1.Head, closing bool) []byte {
	word := "keep-alive"
	switch {
	case closing:
		word = "close"
	case !reply.KeepAlive:
		return dst
	}
	if len(original.Value) == len(word) && original.Says(word) {
		return append(append(dst, original.Line...), crlf...)
	}
	return append(append(append(append(dst, original.Name...), ": "...), word...), crlf...)
}
