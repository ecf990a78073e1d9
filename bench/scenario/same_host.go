package scenario

import "github.com/hookproxy/hookproxy/bench/rig"

// Single pages with their upstream on the same host, where the proxy has no network time to save.
func init() {
	All["local-orm"] = func(r *rig.Run) {
		_, u := database(r, sameHost)
		nearRelay(r.Pages(ormPage(r), append(basics(r, u), r.Persistent(u), r.ProxySQL(u))...), "orm page")
	}
	All["local-cache"] = func(r *rig.Run) {
		u := cache(r, sameHost)
		nearRelay(r.Pages(cachePage(r), append(basics(r, u), r.Persistent(u))...), "cache page")
	}
	All["local-api"] = func(r *rig.Run) {
		_, u := origin(r, sameHost, nil) // with no TLS, whose handshake the proxy would save
		nearRelay(r.Pages(apiPage(r, u), append(basics(r, u), r.Nginx(u))...), "api page by plain HTTP")
	}
	All["local-wordpress"] = func(r *rig.Run) {
		s := wordPress(r, sameHost, 10)
		nearRelay(r.Requests(append(basics(r, s.upstream), r.ProxySQL(s.upstream)), s.tour), "WordPress post")
	}
}

func nearRelay(samples *rig.Samples, page string) {
	samples.Figure(page+", same host", rig.Millis).Ratio(rig.Hookproxy, rig.Relay).AtMost(1.05)
}
