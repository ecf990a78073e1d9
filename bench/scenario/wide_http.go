package scenario

import "github.com/hookproxy/hookproxy/bench/rig"

// HTTP on the same host, under loads that the pages do not make.
func init() {
	All["http-bulk"] = httpBulk
	All["http-connect"] = httpConnect
}

const bodyBlocks = 64

func httpBulk(r *rig.Run) {
	mux, u := origin(r, sameHost, nil)
	serveBlocks(mux, bodyBlocks, 0)
	contenders := basics(r, u)
	transfer(r, "HTTP download of 64 MiB", bodyBlocks*len(block), func(c *rig.Contender, _ int) func() {
		b := browse(r, c.Addr)
		return func() { b.download(bodyBlocks, 0) }
	}, contenders...)
	transfer(r, "HTTP upload of 64 MiB", bodyBlocks*len(block), func(c *rig.Contender, _ int) func() {
		b := browse(r, c.Addr)
		return func() { b.upload(bodyBlocks) }
	}, contenders...)
}

// httpConnect has HTTPS pass the forward proxy. The contender that is called plain hookproxy tunnels it.
func httpConnect(r *rig.Run) {
	mux, u := origin(r, sameHost, r.CA())
	serveBlocks(mux, bodyBlocks, 0)
	intercepting := r.Forward(u, `intercept = ["127.0.0.1"]`).Named("hookproxy, intercepting")
	contenders := []*rig.Contender{r.Direct(u), r.Relay(u), r.Forward(u), intercepting}
	connect := func(c *rig.Contender) *browser {
		if c == intercepting {
			return browseHTTPS(r, c, u, proxyCA(r, c))
		}
		return browseHTTPS(r, c, u, u.CA.Pool)
	}
	compare(r, "HTTPS GET in a tunnel", rig.Load{Connect: func(c *rig.Contender, _ int) func() { return connect(c).echo }}, contenders...)
	transfer(r, "HTTPS download of 64 MiB in a tunnel", bodyBlocks*len(block), func(c *rig.Contender, _ int) func() {
		b := connect(c)
		return func() { b.download(bodyBlocks, 0) }
	}, contenders...)
}
