package scenario

import (
	"time"

	"github.com/hookproxy/hookproxy/bench/rig"
)

// The proxy's resident memory, at rest and at its peak while a gibibyte passes to a slow reader.
func init() {
	All["memory-idle"] = idleMemory
	All["memory-mysql"] = slowResult
	All["memory-http"] = slowBodies
}

// slowPause, after each mebibyte, keeps a reader well under the rate at which its sender can write.
const slowPause = 3 * time.Millisecond

func memory(r *rig.Run, name string, bytes uint64, limit float64) {
	r.Figure(name, rig.MiB).Add(rig.Hookproxy, float64(bytes)/(1<<20)).Of(rig.Hookproxy).AtMost(limit)
}

func idleMemory(r *rig.Run) {
	_, db := database(r, sameHost)
	_, redis := redisServer(r)
	_, web := origin(r, sameHost, nil)
	mysqlAddr, redisAddr, httpAddr := r.Addr(), r.Addr(), r.Addr()
	proxy := r.Proxy(`
		[[mysql]]
		listen = [%q]
		upstream = %q
		[[redis]]
		listen = [%q]
		upstream = %q
		[[http]]
		listen = [%q]
		upstream = "http://%s"
		[[http]]
		listen = [%q]
		intercept = ["localhost"]`,
		mysqlAddr, db.Addr, redisAddr, redis.Addr, httpAddr, web.Addr, r.Addr())
	login(r, mysqlAddr).textRead()
	dial(r, redisAddr).exchange(command("SET", "key", "value"), okReply)
	browse(r, httpAddr).echo()
	time.Sleep(settle)
	memory(r, "at rest, with all three hooks used once", r.Usage(&rig.Contender{Process: proxy.Process}).Resident, 25)
}

func slowResult(r *rig.Run) {
	_, u := database(r, sameHost)
	c := r.Hookproxy(u)
	const rowsPerMiB = 64
	login(r, c.Addr).scan(1024*rowsPerMiB, (1<<20)/rowsPerMiB, func(row int) {
		if row%rowsPerMiB == 0 {
			time.Sleep(slowPause)
		}
	})
	memory(r, "peak, MySQL result of 1 GiB to a slow reader", r.Usage(c).PeakResident, 64)
}

func slowBodies(r *rig.Run) {
	mux, u := origin(r, sameHost, nil)
	serveBlocks(mux, 1024, slowPause)
	down, up := r.Hookproxy(u), r.Hookproxy(u)
	browse(r, down.Addr).download(1024, slowPause)
	memory(r, "peak, HTTP download of 1 GiB to a slow client", r.Usage(down).PeakResident, 64)
	browse(r, up.Addr).upload(1024)
	memory(r, "peak, HTTP upload of 1 GiB to a slow origin", r.Usage(up).PeakResident, 64)
}
