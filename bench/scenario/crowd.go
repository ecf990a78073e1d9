package scenario

import (
	"strings"
	"time"

	"github.com/hookproxy/hookproxy/bench/report"
	"github.com/hookproxy/hookproxy/bench/rig"
)

// Ten thousand clients. Each hook has a scenario of its own, which keeps a run under 20,000 open files.
func init() {
	All["crowd-mysql"] = func(r *rig.Run) {
		_, u := database(r, sameHost)
		crowd(r, "MySQL", u, textReads(r))
	}
	All["crowd-redis"] = func(r *rig.Run) {
		_, u := redisServer(r)
		crowd(r, "Redis", u, redisGets(r, 1))
	}
	All["crowd-http"] = func(r *rig.Run) {
		_, u := origin(r, sameHost, nil)
		crowd(r, "HTTP", u, echoes(r))
	}
	All["crowd-twemproxy"] = crowdTwemproxy
	All["crowd-admin"] = crowdAdmin
}

const crowdSize = 10_000

// settle is how long a proxy is left alone before its memory at rest is read.
const settle = time.Second

// gather connects clients that each make one call, and returns their actions.
func gather(r *rig.Run, c *rig.Contender, clients int, connect func(*rig.Contender, int) func()) []func() {
	return r.Connect(c, rig.Load{Clients: clients, Connect: func(c *rig.Contender, n int) func() {
		action := connect(c, n)
		action()
		return action
	}})
}

// crowd measures the clients' memory while they are idle, and then their CPU cost while all are busy.
func crowd(r *rig.Run, protocol string, u rig.Upstream, connect func(*rig.Contender, int) func()) {
	few, many := r.Hookproxy(u).Named("hookproxy, 1,000"), r.Hookproxy(u).Named("hookproxy, 10,000")
	gather(r, many, 1, connect) // so that what the first call sets up is not put down to the clients
	before := r.Usage(many).Resident
	actions := map[*rig.Contender][]func(){many: gather(r, many, crowdSize, connect), few: gather(r, few, crowdSize/10, connect)}
	time.Sleep(settle)
	each := (float64(r.Usage(many).Resident) - float64(before)) / crowdSize / 1024
	r.Figure(protocol+", memory for each of 10,000 idle clients", rig.KiB).Add(rig.Hookproxy, each).Of(rig.Hookproxy).AtMost(16)

	busy(r, protocol, actions, few, many).Ratio(many.Name, few.Name).AtMost(1.25)
}

// busy returns the figure for CPU while each contender's clients all make calls.
func busy(r *rig.Run, protocol string, actions map[*rig.Contender][]func(), contenders ...*rig.Contender) *report.Figure {
	return r.Turns(contenders, func(c *rig.Contender) rig.Sample {
		return r.Turn(c, rig.Load{Turn: 500 * time.Millisecond}, actions[c])
	}).Figure(protocol+", by number of busy clients", rig.CPU)
}

// crowdTwemproxy shows what the larger crowd costs a proxy that has no goroutines.
func crowdTwemproxy(r *rig.Run) {
	_, u := redisServer(r)
	few, many, connect := r.Twemproxy(u).Named("twemproxy, 1,000"), r.Twemproxy(u).Named("twemproxy, 10,000"), redisGets(r, 1)
	busy(r, "Redis", map[*rig.Contender][]func(){many: gather(r, many, crowdSize, connect), few: gather(r, few, crowdSize/10, connect)}, few, many)
}

func crowdAdmin(r *rig.Run) {
	_, u := redisServer(r)
	c := r.Hookproxy(u)
	gather(r, c, crowdSize, redisGets(r, 1))
	commands := []*rig.Contender{c.Named("status"), c.Named("list"), c.Named("list --json")}
	r.Turns(commands, func(command *rig.Contender) rig.Sample {
		return rig.Timed(func() {
			args := strings.Fields(command.Name)
			out, err := c.Proxy.Run(args[0], args[1:]...)
			r.Check(err)
			if want := map[string]int{"status": 1, "list": crowdSize}[args[0]]; strings.Count(out, "redis") < want {
				r.Fatalf("%s does not show the clients:\n%.500s", command.Name, out)
			}
		})
	}).Figure("admin commands with 10,000 clients", rig.Millis)
}
