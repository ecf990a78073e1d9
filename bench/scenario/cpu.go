package scenario

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/hookproxy/hookproxy/bench/report"
	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// What one call costs the proxy, under each protocol's usual load generator with 64 clients.
func init() {
	All["cpu-mysql"] = mysqlCPU
	All["cpu-redis"] = redisCPU
	All["cpu-http"] = httpCPU
	All["allocations"] = allocations
}

// generate runs a load generator and returns what it printed.
func generate(r *rig.Run, line string) string {
	out, err := r.Run(testbed.Command{Args: strings.Fields(line)})
	r.Check(err)
	return out
}

// number returns the number that the pattern's group finds in a generator's output.
func number(r *rig.Run, pattern, out string) int {
	match := regexp.MustCompile(pattern).FindStringSubmatch(out)
	if match == nil {
		r.Fatalf("no %q in:\n%s", pattern, out)
	}
	n, err := strconv.Atoi(match[1])
	r.Check(err)
	return n
}

// perCall gives the contenders turns at work, and returns the figure for CPU.
func perCall(r *rig.Run, name string, work func(*rig.Contender) (calls int), contenders ...*rig.Contender) *report.Figure {
	samples := r.Turns(contenders, func(c *rig.Contender) rig.Sample { return r.Metered(c, func() int { return work(c) }) })
	samples.Figure(name, rig.Rate)
	return samples.Figure(name, rig.CPU)
}

func mysqlCPU(r *rig.Run) {
	db, u := database(r, sameHost)
	sysbench := fmt.Sprintf("sysbench oltp_point_select --table-size=%d --mysql-ignore-errors=0 --mysql-user=%s --mysql-password=%s --mysql-db=%s ",
		records, testbed.MySQLUser, testbed.MySQLPassword, testbed.MySQLSchema)
	generate(r, fmt.Sprintf("%s --mysql-host=127.0.0.1 --mysql-port=%d prepare", sysbench, testbed.Port(db.Addr)))
	perCall(r, "MySQL, sysbench point selects", func(c *rig.Contender) int {
		out := generate(r, sysbench+"--threads=64 --time=1 --mysql-socket="+strings.TrimPrefix(c.Addr, "unix:")+" run")
		return number(r, `queries: +(\d+)`, out)
	}, r.Relay(u), r.ProxySQL(u), r.Hookproxy(u)).
		Ratio(rig.Hookproxy, rig.ProxySQL).AtMost(0.9).
		Ratio(rig.Hookproxy, rig.Relay).AtMost(1.2)
}

func redisCPU(r *rig.Run) {
	const calls = 50_000
	server, u := redisServer(r)
	_, err := server.CLI("SET", "key:__rand_int__", "value") // the key that redis-benchmark reads
	r.Check(err)
	perCall(r, "Redis, redis-benchmark GET", func(c *rig.Contender) int {
		out := generate(r, fmt.Sprintf("redis-benchmark -s %s -c 64 -n %d -t get", strings.TrimPrefix(c.Addr, "unix:"), calls))
		return number(r, `(\d+) requests completed`, out) // an error reply makes it fail
	}, r.Relay(u), r.Twemproxy(u), r.Hookproxy(u)).
		Ratio(rig.Hookproxy, rig.Twemproxy).AtMost(1.2)
}

func httpCPU(r *rig.Run) {
	u := rig.Upstream{Hook: "http", Addr: r.Addr(), TCP: true}
	r.T.Nginx(u.Addr, fmt.Sprintf(`server { listen %s; keepalive_requests 1000000000; return 200 "hello"; }`, u.Addr))
	perCall(r, "HTTP, wrk", func(c *rig.Contender) int {
		out := generate(r, "wrk --threads 1 --connections 64 --duration 1s http://"+c.Addr+"/")
		if strings.Contains(out, "Non-2xx") || strings.Contains(out, "Socket errors") {
			r.Fatalf("calls through %s failed:\n%s", c.Name, out)
		}
		return number(r, `(\d+) requests in`, out)
	}, r.Relay(u), r.Nginx(u), r.Hookproxy(u)).
		Ratio(rig.Hookproxy, rig.Nginx).AtMost(2)
}

// allocations counts the whole process's heap objects, so the bound leaves room for its periodic work.
func allocations(r *rig.Run) {
	count := func(name string, c *rig.Contender, connect func(*rig.Contender, int) func()) {
		const clients, callsEach = 16, 1500
		actions := r.Connect(c, rig.Load{Clients: clients, Connect: connect})
		unit := report.Unit{Name: "allocations per call"}
		r.Turns([]*rig.Contender{c}, func(*rig.Contender) rig.Sample {
			first, second := r.Allocations(c), r.Allocations(c) // their difference is what a reading costs
			r.Together(clients, func(n int) {
				for range callsEach {
					actions[n]()
				}
			})
			return rig.Sample{unit: float64(max(0, r.Allocations(c)-second-(second-first))) / (clients * callsEach)}
		}).Figure(name, unit).Of(c.Name).AtMost(0.05)
	}
	_, db := database(r, sameHost)
	count("MySQL text read", r.Hookproxy(db), textReads(r))
	count("MySQL prepared read", r.Hookproxy(db), preparedReads(r))
	_, redis := redisServer(r)
	count("Redis GET", r.Hookproxy(redis), redisGets(r, 1))
}
