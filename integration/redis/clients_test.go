package redis_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func source(t *testing.T, name string) string {
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestRealClientsNeedOnlyAnotherHost(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		s := newSite(t, flavor, "", "requirepass pw")
		direct, proxied := strconv.Itoa(testbed.Port(s.server.Addr)), strconv.Itoa(testbed.Port(s.proxy.Listen["redis"][1]))
		compare := func(name, sign string, run func(port string) string) {
			want := run(direct)
			if diff := cmp.Diff(want, run(proxied)); diff != "" || !strings.Contains(want, sign) {
				t.Errorf("%s, whose direct output must hold %q: %s\n%s", name, sign, want, diff)
			}
		}
		for name, sign := range map[string]string{"phpredis.php": `"page"`, "predis.php": `"hello"`, "laravel.php": `"Late"`} {
			compare(name, sign, func(port string) string { return s.PHP(source(t, name), "PORT="+port) })
		}
		tool := func(stdin string, args ...string) string {
			out, err := s.Run(testbed.Command{Args: args, Stdin: stdin})
			s.Check(err)
			return out
		}
		compare("redis-cli", "replies: 5000", func(port string) string {
			return tool("FLUSHALL\nHSET h a 1\nHGETALL h\nMULTI\nGET\nEXEC\n", "redis-cli", "-p", port, "-a", "pw", "-3", "-n", "1") +
				tool(strings.Repeat("INCR n\r\n", 5000), "redis-cli", "-p", port, "-a", "pw", "--pipe")
		})
		tool("", "redis-benchmark", "-p", proxied, "-a", "pw", "-q", "-n", "400", "-c", "10", "-P", "4", "-t", "ping,set,get,incr,lpush,lrange_100,mset")
		s.dial().expect("AUTH pw; GET counter:__rand_int__", "+OK $3 4")
	})
}

func TestLockedSessionsLoseNoWrite(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		s := newSite(t, flavor, "", "requirepass pw")
		fpm := s.FPM(testbed.FPMOptions{Workers: 4, Files: map[string]string{"session.php": source(t, "session.php")}, INI: map[string]string{
			"session.save_handler":          "redis",
			"session.save_path":             fmt.Sprintf(`"tcp://%s?auth=pw&database=2"`, s.proxy.Listen["redis"][1]),
			"redis.session.locking_enabled": "1",
			"redis.session.lock_retries":    "-1",
			"redis.session.lock_wait_time":  "2000",
		}})
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				for range 10 {
					if _, err := fpm.Get("/session.php"); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		if page, err := fpm.Get("/session.php"); page != "41" {
			t.Errorf("request 41 printed %q, error %v", page, err)
		}
	})
}
