package redis

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/hookproxy/hookproxy/hooks/redis/command"
	"github.com/hookproxy/hookproxy/hooks/redis/resp"
)

// keptRequest is how much of a request tells it from others in a trace.
const keptRequest = 256

// keyNamespace matches the leading parts of a key that look like a programmer's words, not like an id or a token.
var keyNamespace = regexp.MustCompile(`^(?:(?:[a-z_.-]{1,24}|[A-Z_]{1,24}):){1,3}`)

func lookup(request []byte) *command.Command {
	var room [8][]byte
	args, _, _ := resp.ParseRequest(request, room[:0])
	return command.Lookup(args)
}

// appendText appends what the coroutine keeps of a call: its name, and its start unless that may hold a password.
func appendText(text []byte, cmd *command.Command, request []byte) []byte {
	text = append(text, cmd.Name...)
	if cmd.Kind == command.Shared || cmd.Kind == command.Blocking || cmd.Kind == command.Watch {
		text = append(append(text, '\n'), request[:min(len(request), keptRequest)]...)
	}
	return text
}

// Describe implements [multiplex.Hook]. It shows the command and its key's namespace: the rest of a key may be a session id.
func (h *hook) Describe(call []byte) string {
	name, request, _ := bytes.Cut(call, []byte("\n"))
	args, _, _ := resp.ParseRequest(request, nil)
	if len(args) > 0 {
		if at := command.Lookup(args).Key(args); at > 0 {
			return fmt.Sprintf("%s %s?", name, keyNamespace.Find(args[at]))
		}
	}
	return string(name)
}

// quoteReply renders an error reply for a log or a terminal, without the arguments that the server may echo.
func quoteReply(reply resp.Value) string {
	text, _, _ := strings.Cut(string(reply.Text()), ", with args")
	return fmt.Sprintf("%.200q", text)
}

// Check implements [multiplex.Hook].
func (h *hook) Check(ctx context.Context) (string, error) {
	l, g, err := h.dialProof(ctx, nil, nil, nil)
	if err != nil {
		return "", err
	}
	_ = l.Close()
	found := "a Redis server that wants a login, which clients bring"
	if !g.locked {
		found = fmt.Sprintf("%.20q version %.20q", g.software, g.version)
	}
	switch layout := h.layout.Load(); {
	case h.sentinel != nil:
		found += fmt.Sprintf(", the primary at %s", layout.home().Value())
	case g.cluster:
		found += fmt.Sprintf(", a cluster of %d primaries", len(layout.nodes))
	case g.replica:
		found += ", a replica"
	}
	switch {
	case g.sentinel:
		return "", fmt.Errorf(`%s is a sentinel; add sentinel = "NAME", the name of its primary`, h.table.Upstream)
	case g.limitsOutput:
		found += "; its client-output-buffer-limit for normal clients rules out pipelining on shared connections"
	}
	return found, nil
}
