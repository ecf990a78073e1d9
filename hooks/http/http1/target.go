package http1

import "bytes"

// SplitTarget takes a request target apart. The scheme and the authority are
// nil unless it is in absolute form. rest is the path and query as they were
// sent, and lacks its leading slash if the URL did.
func SplitTarget(target []byte) (scheme, authority, rest []byte) {
	if len(target) == 0 || target[0] == '/' {
		return nil, nil, target
	}
	scheme, authority, ok := bytes.Cut(target, []byte("://"))
	if !ok {
		return nil, nil, target
	}
	if i := bytes.IndexAny(authority, "/?#"); i >= 0 {
		authority, rest = authority[:i], authority[i:]
	}
	return scheme, authority[bytes.LastIndexByte(authority, '@')+1:], rest
}

// Sniff reports whether p opens an HTTP/1 request to an origin server. sure is
// false while more bytes could change the answer.
func Sniff(p []byte) (request, sure bool) {
	line, _ := cutLine(p)
	whole := len(line) < len(p)
	method, rest, spaced := bytes.Cut(line, []byte{' '})
	if !isToken(method) || len(rest) > 0 && rest[0] != '/' && rest[0] != '*' {
		return false, len(p) > 0
	}
	version := rest[bytes.LastIndexByte(rest, ' ')+1:]
	return whole && spaced && new(Head).setVersion(version), whole
}

// CouldBeRequest reports whether p, a part of a head, opens as a request does.
// Another protocol is thus refused without a wait for an end that never comes.
func CouldBeRequest(p []byte) bool {
	const examined = 1024 // keeps the cost of each attempt constant
	p = p[:min(len(p), examined)]
	line, _ := cutLine(p)
	method, _, version := splitLine(line)
	return len(p) == 0 || isToken(method) && (len(line) == len(p) || new(Head).setVersion(version))
}

// CouldBeReply is CouldBeRequest for a reply.
func CouldBeReply(p []byte) bool {
	const opening = "HTTP/1."
	n := min(len(p), len(opening))
	return string(p[:n]) == opening[:n]
}
