package scenario

import (
	"fmt"
	"net/http"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// site is a real application, with its database and the pages that it gives on a direct connection.
type site struct {
	*testbed.Site
	run      *rig.Run
	db       *testbed.MySQL
	upstream rig.Upstream
	posts    []string // URIs
	want     map[string]string
}

func wordPress(r *rig.Run, distance time.Duration, posts int) *site {
	db := r.MySQL(testbed.MariaDB)
	w, err := r.NewWordPress("")
	r.Check(err)
	uris, err := w.Install(db.Addr, posts)
	r.Check(err)
	return newSite(r, w.Site, db, distance, uris)
}

func laravel(r *rig.Run, distance time.Duration, posts int) *site {
	db := r.MySQL(testbed.MariaDB)
	l, err := r.NewLaravel("")
	r.Check(err)
	r.Check(l.Install(db.Addr, posts))
	uris := make([]string, posts)
	for i := range uris {
		uris[i] = fmt.Sprint("/posts/", i+1)
	}
	return newSite(r, l.Site, db, distance, uris)
}

func newSite(r *rig.Run, app *testbed.Site, db *testbed.MySQL, distance time.Duration, posts []string) *site {
	s := &site{Site: app, run: r, db: db, posts: posts, want: map[string]string{}}
	s.upstream = rig.Upstream{Hook: "mysql", Addr: db.Addr, Distance: distance}
	s.record(posts...)
	return s
}

// record notes what pages look like on a direct connection.
func (s *site) record(uris ...string) {
	fpm := s.run.FPM(testbed.FPMOptions{Root: s.Root})
	defer fpm.Kill()
	for _, uri := range uris {
		s.want[uri] = s.fetch(fpm, s.db.Addr, uri)
	}
}

func (s *site) fetch(fpm *testbed.FPM, database, uri string) string {
	page, err := fpm.Do(s.Get(database, uri))
	if err != nil || page.Status != http.StatusOK {
		s.run.Fatalf("%s gave status %d (error: %v): %.1000s", uri, page.Status, err, page.Body)
	}
	return page.Body
}

// serve starts a pool for a contender, and returns a request for a recorded page, which must be the same again.
func (s *site) serve(c *rig.Contender, workers int) func(uri string) {
	fpm := s.run.FPM(testbed.FPMOptions{Root: s.Root, Workers: workers, Pool: c.PoolLines, INI: production()})
	return func(uri string) {
		if got := s.fetch(fpm, c.Addr, uri); got != s.want[uri] {
			s.run.Fatalf("%s through %s differs from the direct page:\n%.2000s", uri, c.Name, cmp.Diff(s.want[uri], got))
		}
	}
}

// tour serves the posts one after another, in one worker.
func (s *site) tour(c *rig.Contender) func() {
	request, next := s.serve(c, 1), 0
	return func() {
		request(s.posts[next%len(s.posts)])
		next++
	}
}
