package http

import "strings"

// Describe implements multiplex.Hook. A call's text is its method and URL.
func (h *hook) Describe(call []byte) string {
	text, _, hasQuery := strings.Cut(string(call), "?")
	text, _, _ = strings.Cut(text, "#")
	segments := strings.Split(text, "/")
	const firstOfPath = 3 // after "GET http:", "" and the host
	for i := firstOfPath; i < len(segments); i++ {
		if mayBeSecret(segments[i]) {
			segments[i] = "*"
		}
	}
	if text = strings.Join(segments, "/"); hasQuery {
		text += "?*"
	}
	return text
}

// mayBeSecret tells a token in a path, as webhooks have, from a word or a short id.
func mayBeSecret(segment string) bool {
	const shortestToken = 16
	return strings.ContainsAny(segment, ":;=@") ||
		len(segment) >= shortestToken && strings.Trim(segment, "abcdefghijklmnopqrstuvwxyz-_.") != ""
}
