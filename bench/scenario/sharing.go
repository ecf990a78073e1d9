package scenario

import (
	"encoding/json"

	"github.com/hookproxy/hookproxy/bench/report"
	"github.com/hookproxy/hookproxy/bench/rig"
)

// Real applications share connections: they are not simply pinned.
func init() {
	All["workers-wordpress"] = func(r *rig.Run) { sharing(r, "WordPress", wordPress(r, sameCenter, 10), 3) }
	All["workers-laravel"] = func(r *rig.Run) { sharing(r, "Laravel", laravel(r, sameCenter, 10), 10) }
}

func sharing(r *rig.Run, name string, s *site, pagesEach int) {
	const workers = 64
	peak, proxy := r.Figure(name+" in 64 workers: most open at once", rig.Connections), r.Hookproxy(s.upstream)
	for _, c := range []*rig.Contender{r.Direct(s.upstream), proxy} {
		request := s.serve(c, workers)
		request(s.posts[0]) // fills the opcode cache
		r.Together(workers, func(worker int) {
			for i := range pagesEach {
				request(s.posts[(worker+i)%len(s.posts)])
			}
		})
		peak.Add(c.Name, float64(c.Away.Connections().Peak))
	}
	peak.Of(rig.Hookproxy).AtMost(16)

	pins := r.Figure(name+" in 64 workers: connections held between calls", report.Unit{Name: "pins"})
	pins.Add(rig.Hookproxy, float64(countPins(r, proxy))).Of(rig.Hookproxy).AtMost(0)
}

// countPins returns how often the proxy has pinned a client so far.
func countPins(r *rig.Run, c *rig.Contender) (total int) {
	out, err := c.Proxy.Run("status", "--json")
	r.Check(err)
	var status struct {
		Hooks []struct {
			Calls int
			Pins  map[string]struct{ Total int }
		}
	}
	r.Check(json.Unmarshal([]byte(out), &status))
	if len(status.Hooks) != 1 || status.Hooks[0].Calls == 0 {
		r.Fatalf("status does not show the hook's calls: %s", out)
	}
	for _, count := range status.Hooks[0].Pins {
		total += count.Total
	}
	return total
}
