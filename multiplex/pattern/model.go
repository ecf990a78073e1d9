package pattern

import (
	"sync"
	"time"
)

// generationSize is half the model's memory, in bytes as node.size counts them.
const generationSize = 16 << 20

// pageEnd is the key of what follows a page's last call.
const pageEnd = 0

// Model is what has been learned of all pages. The zero value is ready, and is
// safe for concurrent use; a Trace is not.
//
// Its nodes live in two generations. When the young one is full, the old one is
// forgotten, so what is not met again ages out and memory stays bounded.
type Model struct {
	mu         sync.RWMutex
	young, old map[uint64]*node
	youngSize  int
}

func (m *Model) find(key uint64) *node {
	if n := m.young[key]; n != nil {
		return n
	}
	return m.old[key]
}

// Learn takes in a finished run of a page.
func (m *Model) Learn(t *Trace) {
	t.Forget()
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, step := range t.steps {
		for view, key := range step.places {
			next := uint64(pageEnd)
			if i+1 < len(t.steps) {
				next = t.steps[i+1].places[view]
			}
			m.keep(key, step, i == 0).learn(t, i, next)
		}
	}
}

// keep returns the node of key, in the young generation.
func (m *Model) keep(key uint64, step *Step, isPage bool) *node {
	if n := m.young[key]; n != nil {
		return n
	}
	n := m.old[key]
	if n == nil {
		n = newNode(step, isPage)
	}
	delete(m.old, key)
	if m.young == nil || m.youngSize+n.size > generationSize {
		m.old, m.young, m.youngSize = m.young, map[uint64]*node{}, 0
	}
	m.young[key] = n
	m.youngSize += n.size
	return n
}

// Predict appends to the trace's predictions the reads of scope that will follow
// without a call of any other kind between, and returns them. It stops where the
// whole chain is less likely than MinHitRate, where the script would spend more
// than horizon of its own time to get, at a repeat, and at limit predictions.
func (m *Model) Predict(t *Trace, scope uint64, horizon time.Duration, limit int) []*Step {
	chance := 1.0
	for _, step := range t.Predicted() {
		chance *= step.chance
		horizon -= step.Pause
	}
	known := len(t.steps)
	m.mu.RLock()
	defer m.mu.RUnlock()
	for len(t.steps) < maxSteps && len(t.Predicted()) < limit {
		step := m.next(t, scope)
		if step == nil || t.repeats(step) {
			break
		}
		if chance, horizon = chance*step.chance, horizon-step.Pause; chance < MinHitRate || horizon < 0 {
			break
		}
		t.steps = append(t.steps, step)
		t.place(len(t.steps) - 1)
	}
	return t.steps[known:]
}

// next predicts the step after the trace's last, by the most particular view that can.
func (m *Model) next(t *Trace, scope uint64) *Step {
	for view, key := range t.steps[len(t.steps)-1].places {
		here := m.find(key)
		if here == nil {
			continue
		}
		if e, ok := here.likelyEdge(); ok {
			there := m.find(e.to)
			if there == nil || !there.read || there.scope != scope {
				return nil
			}
			if step := there.predict(t, len(t.steps)); step != nil {
				step.chance *= e.rate()
				return step
			}
		}
		if view == 1 && here.visits > 2 {
			return nil // this very page is known to vary here, whatever pages like it do
		}
	}
	return nil
}
