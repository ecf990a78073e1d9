package scenario

import (
	"fmt"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// Redis on the same host, under loads that the pages do not make.
func init() {
	All["redis-pipelines"] = redisPipelines
	All["redis-pubsub"] = redisFanOut
	All["redis-bulk"] = redisBulk
	All["redis-cluster"] = redisCluster
}

func redisPipelines(r *rig.Run) {
	const depth = 100
	_, u := redisServer(r)
	compare(r, "Redis GET in pipelines of 100", rig.Load{Calls: depth, Connect: redisGets(r, depth)}, append(basics(r, u), r.Twemproxy(u))...)
}

func redisFanOut(r *rig.Run) {
	const audience = 100
	_, u := redisServer(r)
	compare(r, "Redis messages delivered, to 100 subscribers", rig.Load{Clients: 1, Calls: audience, Connect: func(c *rig.Contender, _ int) func() {
		channel, text := c.Name, strings.Repeat("x", 100)
		subscribed := redcon.AppendInt(fmt.Appendf(nil, "*3\r\n%s%s", bulk("subscribe"), bulk(channel)), 1)
		subscribers := make([]*wire, audience)
		for i := range subscribers {
			subscribers[i] = dial(r, c.Addr)
			subscribers[i].exchange(command("SUBSCRIBE", channel), subscribed)
		}
		publisher, message := dial(r, c.Addr), command("message", channel, text)
		return func() {
			publisher.exchange(command("PUBLISH", channel, text), redcon.AppendInt(nil, audience))
			for _, subscriber := range subscribers {
				subscriber.expect(message)
			}
		}
	}}, basics(r, u)...)
}

func redisBulk(r *rig.Run) {
	_, u := redisServer(r)
	contenders := basics(r, u)
	value := strings.Repeat("0123456789abcdef", 1<<20)
	repeat := func(request, reply []byte) func(*rig.Contender, int) func() {
		return func(c *rig.Contender, _ int) func() {
			client := dial(r, c.Addr)
			return func() { client.exchange(request, reply) }
		}
	}
	transfer(r, "Redis SET of 16 MiB", len(value), repeat(command("SET", "large", value), okReply), contenders...)
	transfer(r, "Redis GET of 16 MiB", len(value), repeat(command("GET", "large"), bulk(value)), contenders...)
}

// redisCluster shows what routing costs a plain client, beside the same proxy on a single server.
func redisCluster(r *rig.Run) {
	cluster, err := r.StartCluster(testbed.Redis7)
	r.Check(err)
	_, single := redisServer(r)
	contenders := []*rig.Contender{
		r.Hookproxy(single).Named("hookproxy, one server"),
		r.Hookproxy(rig.Upstream{Hook: "redis", Addr: cluster.Nodes[0].Addr}).Named("hookproxy, Cluster"),
	}
	compare(r, "Redis GET, three nodes or one", rig.Load{Connect: redisGets(r, 1)}, contenders...)
	compare(r, "Redis MGET of ten slots, three nodes or one", rig.Load{Connect: func(c *rig.Contender, n int) func() {
		client, keys := dial(r, c.Addr), make([]string, 10)
		for i := range keys {
			keys[i] = fmt.Sprint("key:", n, ":", i)
			client.exchange(command("SET", keys[i], keys[i]), okReply)
		}
		request, reply := command(append([]string{"MGET"}, keys...)...), command(keys...)
		return func() { client.exchange(request, reply) }
	}}, contenders...)
}
