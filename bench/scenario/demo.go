package scenario

import (
	"github.com/hookproxy/hookproxy/bench/rig"
)

// DemoRow is one page of the demo, run the same number of times directly and through the proxy.
type DemoRow struct {
	Page string
	// Millis is the median time of a page, and Connections the number that the upstream saw.
	Direct, Proxied struct {
		Millis      float64
		Connections int
	}
}

// Demo runs the demo's pages, and shows each as soon as it is done.
func Demo(r *rig.Run, show func(DemoRow)) {
	side := func(name string, page rig.Page, direct, proxy *rig.Contender) {
		figure := r.Pages(page, direct, proxy).Figure(name, rig.Millis)
		row := DemoRow{Page: name}
		row.Direct.Millis, row.Direct.Connections = figure.Median(direct.Name), direct.Away.Connections().Total
		row.Proxied.Millis, row.Proxied.Connections = figure.Median(proxy.Name), proxy.Away.Connections().Total
		show(row)
	}
	_, db := database(r, sameCenter)
	side("orm: five MySQL reads", ormPage(r), r.Direct(db), r.Hookproxy(db))
	side("  with overlap", ormPage(r), r.Direct(db), r.Overlap(db))
	redis := cache(r, sameCenter)
	side("cache: five Redis GETs", cachePage(r), r.Direct(redis), r.Hookproxy(redis))
	side("  with overlap", cachePage(r), r.Direct(redis), r.Overlap(redis))
	_, web := origin(r, internet, r.CA())
	side("api: one HTTPS GET", apiPage(r, web), r.Direct(web), r.Hookproxy(web))
	api := startSlowAPI(r)
	side("three slow GETs, overlap", api.page("curl", threeWaits), api.direct(), api.overlapping())
}
