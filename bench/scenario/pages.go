package scenario

import "github.com/hookproxy/hookproxy/bench/rig"

// Single pages in one FPM worker, with their upstream away.
func init() {
	All["page-orm"] = ormAway
	All["page-cache"] = cacheAway
	All["page-api"] = apiAway
}

func ormAway(r *rig.Run) {
	_, u := database(r, sameCenter)
	r.Pages(ormPage(r), r.Direct(u), r.Persistent(u), r.ProxySQL(u), r.Hookproxy(u), r.Overlap(u)).
		Figure("orm page, MariaDB 1 ms away", rig.Millis).
		Speedup(rig.Hookproxy, rig.Direct).AtLeast(2.8).
		Speedup(rig.Overlap, rig.Direct).AtLeast(6)
}

func cacheAway(r *rig.Run) {
	u := cache(r, sameCenter)
	twemproxy := r.Twemproxy(u, "redis_auth: secret")
	r.Pages(cachePage(r), r.Direct(u), r.Persistent(u), twemproxy, r.Hookproxy(u), r.Overlap(u)).
		Figure("cache page, Redis 1 ms away", rig.Millis).
		Speedup(rig.Hookproxy, rig.Direct).AtLeast(1.4).
		Speedup(rig.Overlap, rig.Direct).AtLeast(4)
}

func apiAway(r *rig.Run) {
	_, u := origin(r, internet, r.CA())
	r.Pages(apiPage(r, u), r.Direct(u), r.Nginx(u), r.Hookproxy(u)).
		Figure("api page by a route, HTTPS 20 ms away", rig.Millis).
		Speedup(rig.Hookproxy, rig.Direct).AtLeast(2.8)
}
