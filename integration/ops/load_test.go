package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

const allHooks = "hooks=mysql,redis,http"

var lastID atomic.Int64

func nextID() int { return int(lastID.Add(1)) }

// visit is one request for page.php.
type visit struct {
	id           int
	query, out   string
	began, ended time.Time
}

func (v visit) failed() bool { return !strings.HasSuffix(v.out, "done") }

func (v visit) String() string {
	return fmt.Sprintf("at %s, id=%d&%s: %q", v.ended.Format("15:04:05.000"), v.id, v.query, v.out)
}

// load is visitors who keep requesting pages.
type load struct {
	*site
	ctx      context.Context
	cancel   context.CancelFunc
	visitors sync.WaitGroup
	rest     time.Duration

	mu     sync.Mutex
	visits []visit // in the order in which they ended
}

func (s *site) newLoad() *load {
	l := &load{site: s, rest: 5 * time.Millisecond}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	s.t.Cleanup(l.cancel)
	return l
}

// add adds a visitor for each query.
func (l *load) add(fpm *testbed.FPM, queries ...string) *load {
	for _, query := range queries {
		l.visitors.Go(func() {
			for l.ctx.Err() == nil {
				v := visit{id: nextID(), query: query, began: time.Now()}
				v.out, v.ended = get(fpm, fmt.Sprintf("/page.php?id=%d&%s", v.id, query)), time.Now()
				l.mu.Lock()
				l.visits = append(l.visits, v)
				l.mu.Unlock()
				time.Sleep(l.rest)
			}
		})
	}
	return l
}

// variants are the ways in which a page may connect.
func variants(hooks string) []string {
	return []string{hooks, hooks + "&tcp=1&pause=10&forward=1", hooks + "&persistent=1&pause=10&forward=1", hooks + "&persistent=1&tcp=1"}
}

// since returns the visits that began after t.
func (l *load) since(t time.Time) []visit {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.visits), func(v visit) bool { return v.began.Before(t) })
}

// awaitPages waits for n more pages, good or bad.
func (l *load) awaitPages(n int) {
	from := time.Now()
	l.Eventually(func() error {
		if got := len(l.since(from)); got < n {
			return fmt.Errorf("%d pages, want %d", got, n)
		}
		return nil
	})
}

// awaitRecovery waits until pages work steadily, and checks that they did so within limit of now.
func (l *load) awaitRecovery(fault string, limit time.Duration) {
	l.t.Helper()
	const steady = 24
	back := time.Now()
	l.Eventually(func() error {
		visits := l.since(back)
		if len(visits) < steady || slices.ContainsFunc(visits[len(visits)-steady:], visit.failed) {
			return fmt.Errorf("%s: pages do not work again: %+v", fault, visits[max(0, len(visits)-4):])
		}
		return nil
	})
	visits := l.since(back)
	took := visits[slices.IndexFunc(visits, func(v visit) bool { return !v.failed() })].ended.Sub(back)
	for _, v := range visits {
		if v.failed() {
			took = max(took, v.began.Sub(back))
		}
	}
	l.t.Logf("%s: pages worked again after %v", fault, took.Round(time.Millisecond))
	if took > limit {
		l.t.Errorf("%s: that is longer than %v", fault, limit)
	}
}

// finish ends the load, checks what must hold whatever has happened, and returns the visits that failed.
func (l *load) finish() (failed []visit) {
	l.t.Helper()
	l.cancel()
	l.visitors.Wait()
	for _, hook := range []string{"mysql", "redis", "http"} {
		ledger := l.ledger(l.T, hook)
		for _, v := range l.visits {
			if writes := ledger[v.id]; writes > 1 {
				l.t.Errorf("%s: a write ran %d times: %+v", hook, writes, v)
			} else if writes == 0 && strings.Contains(v.out, hook+" acked") {
				l.t.Errorf("%s: an acknowledged write was lost: %+v", hook, v)
			}
		}
	}
	for _, v := range l.visits {
		if strings.Contains(v.out, "WRONG") {
			l.t.Errorf("a page got a reply that is not its own: %+v", v)
		}
		if v.failed() {
			failed = append(failed, v)
		}
	}
	l.t.Logf("%d pages, of which %d failed", len(l.visits), len(failed))
	return failed
}

func (l *load) finishWithNoFailure() {
	l.t.Helper()
	failed := l.finish()
	for _, v := range failed[:min(len(failed), 10)] {
		l.t.Error(v)
	}
}
