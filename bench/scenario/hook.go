package scenario

import (
	"fmt"
	"strconv"

	"github.com/hookproxy/hookproxy/bench/rig"
)

// Pages whose pool has php-config's lines, and no other change.
func init() {
	All["hook-curl"] = func(r *rig.Run) { apiHooked(r, "curl") }
	All["hook-streams"] = func(r *rig.Run) { apiHooked(r, "file_get_contents", "hook_streams = true") }
	All["hook-prepend"] = prependCost
}

const interceptOrigin = `intercept = ["127.0.0.1"]`

func apiHooked(r *rig.Run, client string, lines ...string) {
	_, u := origin(r, internet, r.CA())
	// The direct pool trusts the origin's CA alone, which spares it reading a whole bundle.
	direct := r.Direct(u)
	direct.PoolLines = "php_admin_value[openssl.cafile] = " + u.CA.File
	// The hooked page names the origin too, at the end of a path that counts the proxy's connections.
	hooked := r.Direct(u).Named(rig.Hookproxy)
	forward := r.Hooked(r.Forward(u, append(lines, interceptOrigin)...))
	hooked.Process, hooked.Proxy, hooked.PoolLines = forward.Process, forward.Proxy, forward.PoolLines

	page := rig.Page{FPM: pool(r), Next: func() (string, string) {
		id := randomID()
		return fmt.Sprintf("/hooked_api.php?client=%s&id=%d", client, id), strconv.Itoa(id)
	}}
	r.Pages(page, direct, hooked).
		Figure("api page by the hook and "+client+", HTTPS 20 ms away", rig.Millis).
		Speedup(rig.Hookproxy, rig.Direct).AtLeast(2.3)
	r.Figure("upstream connections for the hooked api page by "+client, rig.Connections).
		Add(rig.Hookproxy, float64(hooked.Away.Connections().Total)).
		Of(rig.Hookproxy).AtMost(2)
}

// prependCost measures the prepend with everything that it can hook switched on.
func prependCost(r *rig.Run) {
	_, u := origin(r, sameHost, nil)
	hooked := r.Hooked(r.Forward(u, interceptOrigin, "hook_streams = true"))
	r.Pages(rig.Page{FPM: pool(r), Next: fixed("/empty.php", "")}, r.Direct(u), hooked).
		Figure("empty page, with and without the prepend", rig.Millis).
		Excess(rig.Hookproxy, rig.Direct).AtMost(0.15)
}
