package pattern

import (
	"cmp"
	"slices"
	"strings"
)

// Pattern is a run of reads that can go early once the first is seen. It holds nobody's data.
type Pattern struct {
	Page  string   `json:"page"`
	Runs  int      `json:"runs"`
	After string   `json:"after"`
	Reads []Likely `json:"reads"`
}

// Likely is a read of a pattern.
type Likely struct {
	Call      string   `json:"call"`
	HitRate   float64  `json:"hit_rate"`
	Arguments []string `json:"arguments"` // where each comes from
}

var originNames = [...]string{constant: "constant", fromArg: "copy", fromCell: "reply", fromColumn: "reply list", fromSortedColumn: "reply list"}

// Patterns lists what is in use, the most run first.
func (m *Model) Patterns() []Pattern {
	m.mu.RLock()
	defer m.mu.RUnlock()
	all := []Pattern{}
	for _, generation := range []map[uint64]*node{m.young, m.old} {
		for _, n := range generation {
			if n.isPage {
				all = m.collect(all, n.label, n, 0)
			}
		}
	}
	// The views of one page mostly agree. Of equal lists of calls, the one under a file's name is kept.
	slices.SortFunc(all, func(a, b Pattern) int {
		return cmp.Or(b.Runs-a.Runs, len(b.Page)-len(a.Page), strings.Compare(a.Page, b.Page), strings.Compare(a.calls(), b.calls()))
	})
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(p Pattern) bool {
		key := p.Page + "\n" + p.calls()
		defer func() { seen[key] = true }()
		return seen[key]
	})
}

func (p Pattern) calls() string {
	calls := []string{p.After}
	for _, read := range p.Reads {
		calls = append(calls, read.Call)
	}
	return strings.Join(calls, "\n")
}

// collect adds the pattern that starts at n, if any, and those further on.
func (m *Model) collect(all []Pattern, page string, n *node, depth int) []Pattern {
	pattern := Pattern{Page: page, Runs: n.visits, After: n.label}
	for ; depth < maxSteps; depth++ {
		e, ok := n.likelyEdge()
		next := m.find(e.to)
		if !ok || next == nil || !n.read || !next.read || next.scope != n.scope {
			break
		}
		likely, ok := next.describe(e.rate())
		if !ok {
			break
		}
		pattern.Reads, n = append(pattern.Reads, likely), next
	}
	if len(pattern.Reads) > 0 {
		all = append(all, pattern)
	}
	for _, e := range n.edges {
		if next := m.find(e.to); next != nil && next.visits > 1 && depth < maxSteps {
			all = m.collect(all, page, next, depth+1)
		}
	}
	return all
}

// describe returns false if an argument cannot be predicted.
func (n *node) describe(rate float64) (Likely, bool) {
	likely := Likely{Call: n.label, HitRate: rate, Arguments: []string{}}
	for _, s := range n.slots {
		i := slices.IndexFunc(s.guesses, func(g guess) bool { return g.trusted(n.visits) })
		if i < 0 {
			return likely, false
		}
		likely.HitRate = min(likely.HitRate, s.guesses[i].rate())
		likely.Arguments = append(likely.Arguments, originNames[s.guesses[i].origin])
	}
	return likely, true
}
