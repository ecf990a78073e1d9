package scenario

import (
	"bytes"
	"fmt"
	"net"
	"time"

	"github.com/tidwall/redcon"

	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// redisServer starts an empty Redis with no password.
func redisServer(r *rig.Run, lines ...string) (*testbed.Redis, rig.Upstream) {
	server := r.Redis(testbed.Redis7, lines...)
	return server, rig.Upstream{Hook: "redis", Addr: server.Addr}
}

// cache starts the Redis of the cache page: it has a password, and the records are in database 1.
// They are in database 0 too, for twemproxy, whose redis_db has no effect on a server with a password.
func cache(r *rig.Run, distance time.Duration) rig.Upstream {
	server, u := redisServer(r, "requirepass secret")
	fill := fmt.Sprintf("for _, kind in ipairs(ARGV) do for id = 1, %d do redis.call('SET', kind..':'..id, kind..'-'..id) end end", records)
	for _, db := range []string{"0", "1"} {
		_, err := server.CLI(append([]string{"-a", "secret", "-n", db, "EVAL", fill, "0"}, kinds...)...)
		r.Check(err)
	}
	u.Distance = distance
	return u
}

func cachePage(r *rig.Run) rig.Page { return rig.Page{FPM: pool(r), Next: recordPage("cache.php")} }

// command encodes a Redis command.
func command(args ...string) []byte {
	frame := redcon.AppendArray(nil, len(args))
	for _, arg := range args {
		frame = redcon.AppendBulkString(frame, arg)
	}
	return frame
}

// bulk encodes a reply of one string.
func bulk(value string) []byte { return redcon.AppendBulkString(nil, value) }

var okReply = redcon.AppendOK(nil)

// wire is a client that sends bytes and knows which must come back. It costs little, so the proxy stays the limit.
type wire struct {
	net.Conn
	run    *rig.Run
	buffer []byte
}

// dial connects a client, which is closed when the scenario ends.
func dial(r *rig.Run, addr string) *wire {
	conn, err := testbed.Dial(addr)
	r.Check(err)
	r.OnClose(func() error { _ = conn.Close(); return nil })
	return &wire{Conn: conn, run: r}
}

func (w *wire) exchange(request, reply []byte) {
	_, err := w.Write(request)
	w.run.Check(err)
	w.expect(reply)
}

func (w *wire) expect(reply []byte) {
	if size := min(len(reply), 256<<10); len(w.buffer) < size {
		w.buffer = make([]byte, size)
	}
	for len(reply) > 0 {
		n, err := w.Read(w.buffer[:min(len(reply), len(w.buffer))])
		if err != nil || !bytes.Equal(w.buffer[:n], reply[:n]) {
			w.run.Fatalf("%s sent %.200q, want %.200q (error: %v)", w.RemoteAddr(), w.buffer[:n], reply, err)
		}
		reply = reply[n:]
	}
}

// redisGets connects a client that writes a key of its own, and then reads it in pipelines of the given depth.
func redisGets(r *rig.Run, depth int) func(*rig.Contender, int) func() {
	return func(c *rig.Contender, n int) func() {
		client, key, value := dial(r, c.Addr), fmt.Sprint("key:", n), fmt.Sprint("value-", n)
		client.exchange(command("SET", key, value), okReply)
		request, reply := bytes.Repeat(command("GET", key), depth), bytes.Repeat(bulk(value), depth)
		return func() { client.exchange(request, reply) }
	}
}
