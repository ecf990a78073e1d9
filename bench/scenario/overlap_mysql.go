package scenario

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"

	"github.com/hookproxy/hookproxy/bench/report"
	"github.com/hookproxy/hookproxy/bench/rig"
)

// MySQL calls that overlap, and what overlap costs where it cannot help. The orm page is in page-orm.
func init() {
	All["overlap-helper"] = helperQueries
	All["overlap-wordpress"] = unseenPosts
	All["overlap-waste"] = mixedTraffic
	All["overlap-erratic"] = erraticPages
	All["overlap-full"] = fullModel
}

func helperQueries(r *rig.Run) {
	_, u := database(r, sameHost)
	proxy := r.Hookproxy(u)
	helper := filepath.Join(proxy.Proxy.StateDir, "php", "helper", "hookproxy.php")
	r.Pages(rig.Page{FPM: pool(r, "HELPER="+helper), Next: fixed("/helper.php", "100\n150\n80\n")}, r.Direct(u), proxy).
		Figure("three queries of 100, 150 and 80 ms, by the helper", rig.Millis).Of(rig.Hookproxy).AtMost(165)
}

// unseenPosts gives every request a post that its proxy has never seen.
func unseenPosts(r *rig.Run) {
	s := wordPress(r, sameCenter, 50)
	r.Requests([]*rig.Contender{r.Direct(s.upstream), r.ProxySQL(s.upstream), r.Hookproxy(s.upstream), r.Overlap(s.upstream)},
		func(c *rig.Contender) func() {
			request, unseen := s.serve(c, 1), s.posts
			return func() {
				if len(unseen) == 0 {
					r.Fatalf("the scenario needs more posts")
				}
				request(unseen[0])
				unseen = unseen[1:]
			}
		}).Figure("WordPress post never seen before, MariaDB 1 ms away", rig.Millis).Speedup(rig.Overlap, rig.Direct).AtLeast(1.7)
}

// mixedTraffic sends the same requests through a cold proxy with overlap and one without, and asks the server.
func mixedTraffic(r *rig.Run) {
	s := wordPress(r, sameCenter, 20)
	lists := []string{"/", "/?paged=2", "/?cat=2", "/?cat=3", "/?author=1", "/?s=post", "/?s=nothing", "/?feed=rss2"}
	s.record(lists...)
	random, uris := rand.New(rand.NewPCG(1, 2)), make([]string, 80)
	for i := range uris {
		from := [][]string{s.posts, lists}[random.IntN(2)]
		uris[i] = from[random.IntN(len(from))]
	}
	calls := r.Figure("mixed WordPress traffic, 80 pages", report.Unit{Name: "statements at the server"})
	questions := func() int {
		count, err := s.db.Status("Questions")
		r.Check(err)
		return count
	}
	for _, c := range []*rig.Contender{r.Hookproxy(s.upstream), r.Overlap(s.upstream)} {
		request, before := s.serve(c, 1), questions()
		for _, uri := range uris {
			request(uri)
		}
		calls.Add(c.Name, float64(questions()-before))
		c.Process.Kill() // so that its periodic checks do not count for the next
	}
	calls.Ratio(rig.Overlap, rig.Hookproxy).AtMost(1.1)
}

// erratic returns a request for pages/erratic.php, and its output.
func erratic(seed int) (uri, want string) {
	for step := range 5 {
		hash := int(crc32.ChecksumIEEE(fmt.Appendf(nil, "%d:%d", seed, step)))
		want += fmt.Sprintf("%s-%d\n", kinds[hash%5], 1+(hash>>8)%records)
	}
	return fmt.Sprint("/erratic.php?seed=", seed), want
}

func erraticPages(r *rig.Run) {
	_, u := database(r, sameCenter)
	page := rig.Page{FPM: pool(r), Next: func() (string, string) { return erratic(rand.IntN(1 << 30)) }}
	r.Pages(page, r.Direct(u), r.Hookproxy(u), r.Overlap(u)).
		Figure("page that cannot be predicted, MariaDB 1 ms away", rig.Millis).Ratio(rig.Overlap, rig.Hookproxy).AtMost(1.05)
}

// fullModel has a proxy learn the orm page after it has seen more distinct pages than it can remember.
func fullModel(r *rig.Run) {
	const workers, pagesEach = 16, 500
	_, u := database(r, sameCenter)
	full := r.Overlap(u).Named("hookproxy, full model")
	var seed atomic.Int64
	filler := rig.Page{FPM: pool(r), Next: func() (string, string) {
		uri, want := erratic(int(seed.Add(1)))
		return uri + "&distinct", want
	}}
	filler.FPM.Workers = workers
	request := r.Serve(filler, full)
	r.Together(workers, func(int) {
		for range pagesEach {
			request()
		}
	})
	r.Figure("memory after 8,000 distinct pages with overlap on", rig.MiB).Add(rig.Hookproxy, float64(r.Usage(full).Resident)/(1<<20))
	r.Pages(ormPage(r), r.Direct(u), r.Overlap(u), full).
		Figure("orm page after 8,000 others, MariaDB 1 ms away", rig.Millis).Speedup(full.Name, rig.Direct).AtLeast(6)
}
