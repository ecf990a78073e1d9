package http

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"

	"github.com/hookproxy/hookproxy/hooks/http/http1"
	"github.com/hookproxy/hookproxy/multiplex"
	"github.com/hookproxy/hookproxy/multiplex/pattern"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// maxStudied is how much of a reply is searched for the arguments of later calls.
const maxStudied = 24 << 10

// publicField matches the fields whose values may be remembered across scripts. Any other may be a credential.
var publicField = regexp.MustCompile(`^(?i:host|accept(-charset|-encoding|-language)?|user-agent|connection|content-(type|length)|cache-control|x-requested-with|(x-)?([a-z]+-)*version)$`)

// envelope is all beside a request's bytes that decides its answer. It is the
// first line of a call's text, not its scope, so that calls to several hosts overlap.
type envelope struct {
	Address                socket.Address
	ViaParent              parentUse
	Alias, Name            string
	HTTP2, LowerCase, Last bool
}

func (c *call) isGet() bool { return bytes.HasPrefix(c.text, []byte(http.MethodGet+" ")) }

func (c *call) url() []byte { return c.text[bytes.IndexByte(c.text, ' ')+1:] }

// isPureRead reports whether the operator has declared the call to change nothing.
func (h *hook) isPureRead(c *call) bool {
	return len(h.overlap) > 0 && c.isGet() && !c.hasBody && h.overlap.has(c.url())
}

func (h *hook) effect(c *call) multiplex.Effect {
	if h.isPureRead(c) {
		return multiplex.Reads
	}
	return multiplex.Writes
}

// mayGoEarly decides whether a call is learned, and whether a predicted one is sent.
func (cl *client) mayGoEarly(c *call) bool { return cl.isFree(c) && cl.hook.isPureRead(c) }

// overlap answers a pure read from an early call if there was one, and sends the reads that will follow.
func (cl *client) overlap(c *call) multiplex.Outcome {
	turn := cl.hook.early.Read(cl.co, takeApart(c))
	copied := &study{sink: c.sink}
	defer func() { // before the client has the reply's end
		_, body, _ := bytes.Cut(copied.start, []byte(crlf+crlf))
		turn.Words(body)
		turn.Done(c.failure == nil && copied.servable())
		cl.sendEarly(c, turn.Next())
	}()
	cl.sendEarly(c, turn.Next())
	reply, note, err := turn.Claim()
	cl.co.OnInterrupt(c)
	switch {
	case err != nil:
		c.failure = err
		c.fail()
	case reply != nil:
		c.ending = note.(ending)
		_, _ = copied.Write(reply)
		return multiplex.Overlapped
	default:
		c.sink = copied
		c.run()
	}
	return multiplex.Relayed
}

func takeApart(c *call) *pattern.Call {
	to := c.target
	line, _ := json.Marshal(envelope{to.address, to.viaParent, to.alias, to.name, c.need.http2, c.lowerCase, c.last})
	apart := &pattern.Call{Scope: pattern.Hash(strconv.FormatBool(to.confined)), Text: append(append(line, '\n'), c.request...)}
	var head http1.Head
	_ = head.ParseRequest(c.request) // it is the proxy's own writing
	at := len(line) + 1
	start := at + len(head.Method) + 1
	apart.AddTarget(start, start+len(head.Target))
	at += len(head.Line) + len(crlf)
	for _, f := range head.Fields {
		if at += len(f.Line); !publicField.Match(f.Name) && len(f.Value) > 0 {
			end := at - (len(f.Line) - len(bytes.TrimRight(f.Line, " \t")))
			apart.Args = append(apart.Args, pattern.Arg{Start: end - len(f.Value), End: end, Kind: pattern.Private})
		}
		at += len(crlf)
	}
	return apart
}

// putTogether is the reverse of takeApart. It returns nil unless text is exactly one well-formed request.
func (h *hook) putTogether(text []byte, confined bool) *call {
	line, request, _ := bytes.Cut(text, []byte("\n"))
	var e envelope
	c := &call{hook: h, request: request}
	if json.Unmarshal(line, &e) != nil || http1.HeadSize(request, 0) != len(request) || c.head.ParseRequest(request) != nil {
		return nil
	}
	c.target = target{endpoint{e.Address, confined, e.ViaParent, e.Alias}, e.Name}
	c.take(c.head.Target)
	c.need.http2, c.lowerCase, c.last = e.HTTP2, e.LowerCase, e.Last
	return c
}

// sendEarly sends predicted reads, as far as no call of a client has to wait for them.
func (cl *client) sendEarly(after *call, reads []*multiplex.Early) {
	h := cl.hook
	for _, early := range reads {
		c := h.putTogether(early.Text, after.target.confined)
		if c == nil || !cl.mayGoEarly(c) || !h.pool.HasSpare(c.target.endpoint) || h.runningEarly.Load()+1 >= int64(h.table.ConnectionLimit()) {
			early.Unsent()
			continue
		}
		copied := &study{sink: earlySink{early}, insist: true}
		c.sink = copied
		h.runningEarly.Add(1)
		c.runAhead(func() bool { return early.Append(nil) }, func() {
			h.runningEarly.Add(-1)
			early.Note = c.ending
			early.Finish(c.failure == nil && copied.servable())
		})
	}
}

// earlySink keeps a reply for its script. One that is no longer wanted is read and dropped, which saves the connection.
type earlySink struct{ early *multiplex.Early }

func (s earlySink) Write(p []byte) (int, error) {
	s.early.Append(p)
	return len(p), nil
}

func (s earlySink) Flush() error { return nil }

// study is a sink that keeps the start of what passes through it.
type study struct {
	sink
	insist  bool // on a reply that can be served, by failing otherwise
	start   []byte
	size    int
	endless bool // the reply is a stream of events
}

func (s *study) Write(p []byte) (int, error) {
	if s.size == 0 {
		head, _, _ := bytes.Cut(p, []byte(crlf+crlf))
		s.endless = bytes.Contains(head, []byte("text/event-stream"))
	}
	s.size += len(p)
	s.start = append(s.start, p[:min(len(p), maxStudied-len(s.start))]...)
	return s.sink.Write(p)
}

func (s *study) Flush() error {
	if s.insist && (s.endless || s.size > multiplex.MaxAnswer) {
		return multiplex.ErrClientLeft
	}
	return s.sink.Flush()
}

// servable reports whether the reply is one that may be fetched early: a success or a redirect, of bounded size.
func (s *study) servable() bool {
	const statusAt = len("HTTP/1.1 ")
	return len(s.start) > statusAt && (s.start[statusAt] == '2' || s.start[statusAt] == '3') && !s.endless && s.size <= multiplex.MaxAnswer
}
