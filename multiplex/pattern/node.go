package pattern

import (
	"bytes"
	"slices"
	"time"
)

// maxEdges is how many different next calls are followed at a time.
const maxEdges = 4

// node is what is known of one place in a page: the call made there, and what comes next.
type node struct {
	visits int
	edges  []edge
	size   int // roughly, in bytes

	isPage bool // it stands for the URL
	read   bool
	scope  uint64
	pause  time.Duration
	label  string
	slots  []slot
	tail   string // the call's text after its last argument
}

type edge struct {
	to uint64
	record
}

// slot is an argument of a node's call.
type slot struct {
	before  string // the call's text since the previous argument
	kind    Kind
	spaced  bool // a list here has a space after each comma
	guesses []guess
}

type guess struct {
	source
	record
}

func newNode(step *Step, isPage bool) *node {
	n := &node{isPage: isPage, read: step.read && !isPage, scope: step.Scope, pause: step.Pause, size: 256}
	if !n.read {
		return n
	}
	n.size += 2*len(step.Text) + len(step.Args)*(64+maxSources*56)
	at := 0
	for _, arg := range step.Args {
		n.slots = append(n.slots, slot{before: string(step.Text[at:arg.Start]), kind: arg.Kind})
		at = arg.End
	}
	n.tail = string(step.Text[at:])
	return n
}

// learn takes in the step at index, and the key of the step that followed it.
func (n *node) learn(t *Trace, index int, next uint64) {
	step := t.steps[index]
	if n.visits++; n.visits == 2 && step.Label != nil {
		n.label = step.Label()
		if n.read {
			n.label = step.mask(n.label)
		}
	}
	n.learnEdge(next)
	// A first run is slow, so a shorter pause is believed at once.
	n.pause = min(step.Pause, (n.pause+step.Pause)/2)
	for i := range n.slots {
		n.slots[i].learn(t, index, i, n.visits)
	}
}

func (n *node) learnEdge(next uint64) {
	if !slices.ContainsFunc(n.edges, func(e edge) bool { return e.to == next }) {
		if len(n.edges) == maxEdges {
			n.edges = n.edges[:maxEdges-1]
		}
		n.edges = append(n.edges, edge{to: next})
	}
	for i := range n.edges {
		n.edges[i].add(n.edges[i].to == next)
	}
	slices.SortStableFunc(n.edges, func(a, b edge) int { return b.hits() - a.hits() })
}

// likelyEdge returns the call that can be trusted to come next.
func (n *node) likelyEdge() (edge, bool) {
	for _, e := range n.edges {
		if e.trusted(n.visits) {
			return e, true
		}
	}
	return edge{}, false
}

func (s *slot) learn(t *Trace, index, argument, visits int) {
	written := t.steps[index].arg(argument)
	actual := canonical(written, s.kind)
	if bytes.IndexByte(written, ',') >= 0 {
		s.spaced = len(actual) < len(written)
	}
	explained := false
	for i := range s.guesses {
		g := &s.guesses[i]
		value, ok := t.resolve(g.source, index, s.kind)
		hit := ok && bytes.Equal(value, actual)
		g.add(hit)
		explained = explained || hit && g.rate() >= MinHitRate
	}
	// An argument that has long defied explanation is searched for only now and then.
	if explained || visits > 8 && visits%4 != 0 {
		return
	}
	s.guesses = slices.DeleteFunc(s.guesses, func(g guess) bool { return g.rate() < 0.75 })
	for _, found := range t.search(index, argument) {
		if len(s.guesses) < maxSources && !slices.ContainsFunc(s.guesses, func(g guess) bool { return g.source == found }) {
			s.guesses = append(s.guesses, guess{found, record{outcomes: 1, tries: 1}})
		}
	}
}

// predict returns the slot's value in the step at index, and how often such a guess was right.
func (s *slot) predict(t *Trace, index, visits int) (value []byte, rate float64) {
	var best *guess
	waiting := false // an equally good copy has no value yet
	for i := range s.guesses {
		g := &s.guesses[i]
		if !g.trusted(visits) || best != nil && !g.better(best.record) && !g.displaces(best) {
			continue
		}
		if resolved, ok := t.resolve(g.source, index, s.kind); ok {
			best, value = g, resolved
		} else {
			waiting = waiting || best != nil && g.displaces(best)
		}
	}
	// A constant that may be an id from a reply is not worth the risk; a word such as 'publish' is.
	if best == nil || waiting && best.origin == constant && bytes.ContainsAny(value, "0123456789") {
		return nil, 0
	}
	if s.spaced && isList(value) {
		value = bytes.ReplaceAll(value, []byte(","), []byte(", "))
	}
	return value, best.rate()
}

// displaces breaks a tie between a copy and a constant. A value that has always
// stood in two places is a copy, unless it is as common as a single digit.
func (g *guess) displaces(best *guess) bool {
	return best.origin == constant && g.origin != constant && !best.better(g.record) &&
		len(best.prefix)-len(g.prefix)-len(g.suffix) > 1
}

// predict builds the node's call as the step at index, or returns nil if an argument is not known.
func (n *node) predict(t *Trace, index int) *Step {
	call := Call{Scope: n.scope, Args: make([]Arg, len(n.slots))}
	chance := 1.0
	for i := range n.slots {
		s := &n.slots[i]
		value, rate := s.predict(t, index, n.visits)
		if rate == 0 {
			return nil
		}
		call.Text = append(call.Text, s.before...)
		call.Args[i] = Arg{len(call.Text), len(call.Text) + len(value), s.kind}
		call.Text = append(call.Text, value...)
		chance = min(chance, rate) // a call's arguments tend to fail together
	}
	if call.Text = append(call.Text, n.tail...); len(call.Text) > maxText {
		return nil
	}
	step := newRead(call)
	step.Pause, step.chance = n.pause, chance
	return step
}
