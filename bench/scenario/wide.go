package scenario

import (
	"cmp"
	"fmt"

	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// Ways to connect, with the upstream on the same host.
func init() {
	All["tcp-listeners"] = tcpListeners
	All["churn"] = churn
	All["mysql-tls"] = mysqlTLS
	All["redis-tls"] = redisTLS
}

// basics are the contenders that every protocol has.
func basics(r *rig.Run, u rig.Upstream) []*rig.Contender {
	return []*rig.Contender{r.Direct(u), r.Relay(u), r.Hookproxy(u)}
}

// compare reports the rate and the CPU cost of a load, which has 16 clients unless it says otherwise.
func compare(r *rig.Run, name string, load rig.Load, contenders ...*rig.Contender) {
	load.Clients = cmp.Or(load.Clients, 16)
	samples := r.Drive(load, contenders...)
	samples.Figure(name, rig.Rate)
	samples.Figure(name, rig.CPU)
}

// transfer reports the bandwidth of one client whose action moves that many bytes.
func transfer(r *rig.Run, name string, bytes int, connect func(*rig.Contender, int) func(), contenders ...*rig.Contender) {
	r.Drive(rig.Load{Bytes: bytes, Connect: connect}, contenders...).
		Figure(name, rig.Bandwidth).Speedup(rig.Hookproxy, rig.Relay).AtLeast(0.8)
}

func tcpListeners(r *rig.Run) {
	both := func(u rig.Upstream) []*rig.Contender {
		unix := r.Hookproxy(u).Named("hookproxy, unix")
		u.TCP = true
		return []*rig.Contender{r.Relay(u).Named("bare relay, TCP"), r.Hookproxy(u).Named("hookproxy, TCP"), unix}
	}
	_, db := database(r, sameHost)
	compare(r, "MySQL text read, by listener", rig.Load{Connect: textReads(r)}, both(db)...)
	_, redis := redisServer(r)
	compare(r, "Redis GET, by listener", rig.Load{Connect: redisGets(r, 1)}, both(redis)...)
}

// churn has clients connect, make one call and leave.
func churn(r *rig.Run) {
	_, db := database(r, sameHost)
	compare(r, "MySQL log in, read and leave", rig.Load{Connect: func(c *rig.Contender, _ int) func() {
		return func() {
			s := visit(r, c.Addr)
			defer s.close()
			s.textRead()
		}
	}}, append(basics(r, db), r.ProxySQL(db))...)

	_, redis := redisServer(r)
	compare(r, "Redis connect, write and leave", rig.Load{Connect: func(c *rig.Contender, _ int) func() {
		request := command("SET", "key", "value")
		return func() {
			conn, err := testbed.Dial(c.Addr)
			r.Check(err)
			(&wire{Conn: conn, run: r}).exchange(request, okReply)
			r.Check(conn.Close())
		}
	}}, append(basics(r, redis), r.Twemproxy(redis))...)

	_, web := origin(r, sameHost, nil)
	compare(r, "HTTP connect, GET and leave", rig.Load{Connect: func(c *rig.Contender, _ int) func() {
		b := browse(r, c.Addr)
		b.transport.DisableKeepAlives = true
		return b.echo
	}}, append(basics(r, web), r.Nginx(web))...)
}

func mysqlTLS(r *rig.Run) {
	ca := r.CA()
	cert := r.Cert(ca)
	_, plain := database(r, sameHost, "--ssl-cert="+cert.File, "--ssl-key="+cert.KeyFile)
	secure := plain
	secure.CA = ca
	plain.TCP = true
	listener := fmt.Sprintf("listen_cert_file = %q\nlisten_key_file = %q", cert.File, cert.KeyFile)
	noTLS, upstreamTLS := r.Hookproxy(plain).Named("hookproxy, no TLS"), r.Hookproxy(secure).Named("hookproxy, TLS upstream")
	compare(r, "MySQL text read with TLS", rig.Load{Connect: func(c *rig.Contender, _ int) func() {
		if c == noTLS || c == upstreamTLS {
			return login(r, c.Addr).textRead
		}
		return login(r, c.Addr, overTLS(ca)).textRead
	}}, r.Direct(plain), noTLS, upstreamTLS, r.Hookproxy(plain, listener).Named("hookproxy, TLS listener"))
}

func redisTLS(r *rig.Run) {
	ca := r.CA()
	cert := r.Cert(ca)
	secure := rig.Upstream{Hook: "redis", Addr: r.Addr(), CA: ca}
	_, plain := redisServer(r, fmt.Sprint("tls-port ", testbed.Port(secure.Addr)),
		"tls-cert-file "+cert.File, "tls-key-file "+cert.KeyFile, "tls-auth-clients no")
	compare(r, "Redis GET with TLS", rig.Load{Connect: redisGets(r, 1)},
		r.Hookproxy(plain).Named("hookproxy, no TLS"), r.Hookproxy(secure).Named("hookproxy, TLS upstream"))
}
