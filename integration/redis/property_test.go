package redis_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// Each move gets one frame for each command. K and N stand for a random key and number.
var moves = []string{
	"GET K", "SET K N", "INCR K", "DEL K", "MGET K K", "HSET hK f N", "HGETALL hK", "RPUSH lK N", "BLPOP lK 0.001",
	"EVAL return(redis.call('get',KEYS[1])) 1 K", "SELECT N", "SELECT 99", "HELLO 2", "HELLO 3", "AUTH alice pw",
	"AUTH alice wrong", "AUTH default x", "ACL WHOAMI", "CLIENT SETNAME nN", "CLIENT GETNAME", "ECHO N", "PING", "NOPE",
	"MULTI", "MULTI; INCR K; EXEC", "EXEC", "EXEC", "DISCARD", "WATCH K", "UNWATCH", "RESET", "WAIT 0 0",
	"EXEC; SUBSCRIBE cN; PING; UNSUBSCRIBE",
}

func randomPipeline(r *rand.Rand, prefix string) string {
	var picked []string
	for range 1 + r.IntN(4) {
		picked = append(picked, moves[r.IntN(len(moves))])
	}
	words := strings.Fields(strings.ReplaceAll(strings.Join(picked, "; "), ";", " ;"))
	for i, word := range words {
		if len(word) <= 2 {
			words[i] = strings.NewReplacer("K", fmt.Sprint(prefix, r.IntN(3)), "N", fmt.Sprint(r.IntN(3))).Replace(word)
		}
	}
	return strings.Join(words, " ")
}

// interleave drives clients in a seeded order against two equal servers, one of them behind the proxy.
func interleave(t *testing.T, seed uint64, directAddr string, proxy *testbed.Proxy) {
	r := rand.New(rand.NewPCG(seed, 0))
	var direct, proxied [3]*client
	var history [3][]string
	for range 200 {
		i := r.IntN(len(direct))
		if direct[i] == nil || r.IntN(12) == 0 {
			if direct[i] != nil {
				_, _ = direct[i].Close(), proxied[i].Close()
			}
			direct[i], proxied[i], history[i] = dial(t, directAddr), via(t, proxy), nil
		}
		pipeline := randomPipeline(r, fmt.Sprint(seed, ":"))
		history[i] = append(history[i], pipeline)
		want, got := direct[i].do(pipeline), proxied[i].do(pipeline)
		if connectionID.ReplaceAllString(want, "") != connectionID.ReplaceAllString(got, "") {
			t.Errorf("seed %d, after %q:\n direct %q\nproxied %q", seed, history[i], want, got)
			return
		}
	}
}

// Clients that leave at any point of any call, at the same time, must harm nobody and leave nothing borrowed.
func TestClientsThatLeaveAnywhereLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Redis7, "pool_size = 2\nidle_timeout = \"100ms\"", "user alice on >pw ~* &* +@all", "hz 500")
	endings := []string{"BLPOP none 0; SELECT 1", "SUBSCRIBE c; PUBLISH c m", "SET big " + big + "; GET big; GET big", "MONITOR", "CLIENT REPLY OFF; PING", "WAIT 1 0", "QUIT"}
	var wg sync.WaitGroup
	for seed := range uint64(6) {
		wg.Go(func() {
			r, bystander := rand.New(rand.NewPCG(seed, 1)), s.dial()
			for n := range 60 {
				c, raw := s.dial(), frames(randomPipeline(r, "k")+"; "+endings[r.IntN(len(endings))])
				c.write(raw[:min(len(raw), r.IntN(2*len(raw)))])
				bystander.expect(fmt.Sprintf("PING %d; MULTI; INCR n%d; EXEC", seed, seed), fmt.Sprintf("$1 %d +OK +QUEUED *1 :%d ", seed, n+1))
				_ = c.Close()
			}
		})
	}
	wg.Wait()
	s.await("connected_clients", 1, 1)
}

func TestInterleavedClientsSeeWhatTheyWouldDirectly(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		lines := []string{"user alice on >pw ~* &* +@all", "hz 500"}
		s := newSite(t, flavor, "pool_size = 2", lines...)
		direct := s.Redis(flavor, lines...)
		var wg sync.WaitGroup
		for seed := range uint64(8) {
			wg.Go(func() { interleave(t, seed, direct.Addr, s.proxy) })
		}
		wg.Wait()
	})
}
