package redis_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

var big = strings.Repeat("x", 300_000)

// A case is steps that are separated by "|". A step is a pipeline of client a, or of client b if it starts with
// "b:". It reads one frame for each command, or as many as "N<" before it says.
var cases = map[string]string{
	"values":             "SET k v | GET k | GET none | INCR k | HSET h a 1 | HGETALL h | ZADD z 1.5 m | ZSCORE z m | GET | NOPE a | OBJECT NOPE",
	"resp3":              "HELLO 3 | HSET h a 1 | HGETALL h | b:HGETALL h | GET none | SADD s 1 | SMEMBERS s | CLIENT GETNAME | HELLO | HELLO 2 | GET none | HELLO 4 | HELLO x",
	"hello options":      "HELLO 3 AUTH alice wrong | GET none | HELLO 3 AUTH alice pw SETNAME n | ACL WHOAMI | CLIENT GETNAME | GET none | HELLO 2 SETNAME | HELLO 2 NOPE | GET none",
	"half a hello":       "HELLO 2 AUTH alice pw AUTH alice wrong | ACL WHOAMI | b:WATCH k; ACL WHOAMI",
	"half a name":        "HELLO 2 SETNAME n NOPE | CLIENT GETNAME | b:WATCH k; CLIENT GETNAME",
	"name before login":  "HELLO 2 SETNAME n AUTH alice wrong | CLIENT GETNAME | b:WATCH k; CLIENT GETNAME",
	"cut option":         "0<XREAD BLOCK\x00x 0 STREAMS s 0 | b:XADD s 1-1 a b | 1<",
	"select":             "SELECT 2 | SET k 2 | b:GET k | SELECT 99 | SELECT x | SELECT 02 | SELECT | GET k | SELECT 0 | GET k",
	"select in pipeline": "SET k 0; SELECT 1; SET k 1; SELECT 99; GET k; SELECT 0; GET k; ECHO e; GET k",
	"name":               "CLIENT GETNAME | CLIENT SETNAME a | b:CLIENT GETNAME | CLIENT GETNAME | MULTI; CLIENT GETNAME; EXEC | b:MULTI; CLIENT GETNAME; EXEC | CLIENT SETNAME é | CLIENT GETNAME x | CLIENT GETNAME",
	"housekeeping":       "CLIENT SETINFO LIB-NAME x | CLIENT SETINFO LIB-VER 1 | CLIENT SETINFO a b | ECHO | ECHO a | PING | PING a | COMMAND COUNT | COMMAND INFO get | CLIENT",
	"auth":               "AUTH x | AUTH | AUTH a b c | AUTH alice wrong | ACL WHOAMI | AUTH alice pw | ACL WHOAMI | b:ACL WHOAMI | AUTH alice wrong | ACL WHOAMI | AUTH default x | ACL WHOAMI",
	"rights":             "AUTH reader pw | GET a | GET b | SET a 1 | ECHO x | SELECT 1 | CLIENT SETNAME n | CLIENT GETNAME | CLIENT REPLY OFF | MULTI | WATCH a | SUBSCRIBE c | MONITOR | PING | GET a",
	"rights keep state":  "SELECT 3 | SET a 3 | CLIENT SETNAME n | AUTH reader pw | GET a | SELECT 0 | GET a",
	"transaction":        "MULTI | SET k 1 | b:GET k | INCR k | EXEC | EXEC | DISCARD | MULTI | SET k 9 | DISCARD | GET k",
	"pipelined multi":    "SET k 1; MULTI; INCR k; BLPOP none 0; EXEC; GET k; MULTI; NOPE; EXEC; GET k; MULTI; MULTI; WATCH k; EXEC; GET k",
	"bad multi":          "MULTI x | GET k | MULTI | EXEC x | GET k | MULTI | DISCARD x | GET k | EXEC | GET k",
	"state in multi":     "MULTI | SELECT 1 | SET k 1 | HELLO 3 | CLIENT SETNAME n | AUTH alice pw | ECHO e | EXEC | GET k | GET none | CLIENT GETNAME | ACL WHOAMI | b:GET k | RESET | GET k",
	"discarded state":    "SET k 0 | MULTI | SELECT 1 | DISCARD | GET k",
	"subscribe in multi": "MULTI | SUBSCRIBE c | EXEC | b:PUBLISH c m | 1< | GET k",
	"watch":              "WATCH k | b:SET k 1 | GET k | MULTI | SET k 2 | EXEC | WATCH k | MULTI | UNWATCH | SET k 3 | EXEC | WATCH k | UNWATCH | b:SET k 4 | MULTI | GET k | EXEC | WATCH",
	"watch survives":     "WATCH k | EXEC | DISCARD | SELECT 1 | CLIENT SETNAME w | b:SET k 1 | MULTI | PING | EXEC | GET k | CLIENT GETNAME | b:WATCH j; GET k; CLIENT GETNAME",
	"blocking":           "BLPOP q 0.01 | 0<BLPOP q 0; GET k | b:SET k 1; RPUSH q job | 2< | BLPOP q x | ZADD z 1 m | BZPOPMIN z 0",
	"streams":            "XADD s 1-1 a b | XREAD STREAMS s 0 | 0<XREAD BLOCK 0 STREAMS s 1-1 | b:XADD s 2-1 c d | 1< | XGROUP CREATE s g 0 | XREADGROUP GROUP g c BLOCK 5 STREAMS s >",
	"subscribe":          "2<SUBSCRIBE c d | PSUBSCRIBE p* | GET k | PING | SELECT 1 | b:PUBLISH c 1; PUBLISH pp 2 | 2< | UNSUBSCRIBE c | UNSUBSCRIBE | GET k | PUNSUBSCRIBE | GET k | UNSUBSCRIBE | 2<UNSUBSCRIBE x y | SUBSCRIBE",
	"pipelined pubsub":   "RPUSH l message c x | 8<SUBSCRIBE c c; PING; UNSUBSCRIBE; LRANGE l 0 -1; SUBSCRIBE c; UNSUBSCRIBE c; LRANGE l 0 -1",
	"sharded pubsub":     "SSUBSCRIBE c | SUBSCRIBE c | UNSUBSCRIBE | b:SPUBLISH c m | 1< | GET k | SUNSUBSCRIBE | GET k",
	"resp3 pubsub":       "HELLO 3 | 2<SUBSCRIBE c d | SET k 1 | b:PUBLISH c m | 1< | 2<PUBLISH c own | GET k | HELLO 2 | GET k | RESET | GET none",
	"long message":       "SUBSCRIBE c | b:PUBLISH c " + big + " | 1< | UNSUBSCRIBE | GET k",
	"tracking":           "HELLO 3 | CLIENT TRACKING ON | GET k | b:SET k 1 | 1< | CLIENT GETREDIR | CLIENT TRACKING OFF | GET k | b:SET k 2 | GET k | CLIENT CACHING yes | CLIENT TRACKINGINFO",
	"tracking opt in":    "HELLO 3 | CLIENT TRACKING ON OPTIN | GET j | CLIENT CACHING yes | GET k | b:SET j 1; SET k 1 | 1< | CLIENT TRACKING NOPE | CLIENT TRACKINGINFO",
	"reply modes":        "1<CLIENT REPLY SKIP; INCR n; INCR n | 0<CLIENT REPLY OFF; INCR n; NOPE; ECHO a; SELECT 0; CLIENT REPLY SKIP; INCR n | CLIENT REPLY ON | GET n | CLIENT REPLY x | 1<CLIENT REPLY OFF; INCR n; RESET | GET n",
	"reset":              "SELECT 1 | SET k 1 | HELLO 3 AUTH alice pw SETNAME n | RESET x | RESET | GET k | ACL WHOAMI | CLIENT GETNAME | WATCH k | MULTI | RESET | EXEC | SUBSCRIBE c | RESET | b:PUBLISH c m",
	"quit":               "3<SET k 1; QUIT; SET k 2 | b:GET k",
	"quit in multi":      "MULTI | SET k 1 | 2<QUIT | b:GET k",
	"scripts":            "EVAL return(redis.call('incr',KEYS[1])) 1 k | SCRIPT LOAD return(1) | EVALSHA 0000000000000000000000000000000000000000 0 | EVAL redis.call('select',1) 0 | GET k | FCALL none 0",
	"wait":               "SET k 1 | WAIT 0 0 | WAIT 1 5 | WAIT x | DBSIZE | MULTI; WAIT 1 0; EXEC",
	"large values":       "SET k " + big + "; STRLEN k; GET k; PING | MULTI | APPEND k " + big + " | EXEC | ECHO " + big + " | RPUSH l" + strings.Repeat(" element", 30_000),
	"every resp3 type":   "HELLO 3 | DEBUG PROTOCOL attrib | DEBUG PROTOCOL bignum | DEBUG PROTOCOL verbatim | DEBUG PROTOCOL true | 2<DEBUG PROTOCOL push | PING",
	"own flags":          "CLIENT NO-EVICT on | READONLY | ASKING | GET k",
}

// Each of these is sent as it stands, and read to the close that a QUIT after it or the server's judgement brings.
var rawCases = []string{
	"PING\r\nSET k \"a b\\x41\"\nGET k\r\n\r\n  \r\n*0\r\n*-1\r\n", "*-5\r\nPING\r\n", "ECHO \"a\"b\r\n", "ECHO 'a\r\n",
	"SET k 1\r\n*1\r\n$-1\r\n", "*1\r\n+PING\r\n", "*x\r\n", "*01\r\n$4\r\nPING\r\n", "*2147483648\r\n", "*1\r\n$536870913\r\n",
	"*1\r\n$99999999999999999999999\r\n", "*1\r\n$4\r\nPINGxx", "\xff\xfe\x01\r\n", "POST / HTTP/1.1\r\nHost: a\r\n",
	"*3\r\n$3\r\nSET\r\n$300000\r\n" + big + "\r\n:1\r\n", big,
}

var connectionID = regexp.MustCompile(`\r\nid\r\n:\d+`)

func play(t *testing.T, addr, steps string, between func()) (transcript []string) {
	a, b := dial(t, addr), dial(t, addr)
	for step := range strings.SplitSeq(steps, " | ") {
		c := a
		if rest, ok := strings.CutPrefix(step, "b:"); ok {
			c, step = b, rest
		}
		replies := strings.Count(step, ";") + 1
		if step[1] == '<' {
			replies, step = int(step[0]-'0'), step[2:]
		}
		if step != "" {
			c.send(step)
		}
		for range replies {
			transcript = append(transcript, fmt.Sprintf("%.40s: %s", step, connectionID.ReplaceAllString(c.read(), "")))
		}
		between()
	}
	_, _ = a.Close(), b.Close()
	return transcript
}

func TestEveryReplyIsByteForByteThatOfADirectConnection(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		s := newSite(t, flavor, "pool_size = 1", "enable-debug-command yes", "user alice on >pw ~* &* +@all", "user reader on >pw ~a +get")
		bystander := s.dial()
		bystander.expect("SELECT 7; SET mine 7", "+OK +OK")
		compare := func(t *testing.T, run func(addr string, between func()) []string) {
			reset := func() {
				s.admin.expect("FLUSHALL; SELECT 7; SET mine 7", "+OK +OK +OK")
				s.await("pubsub_channels", 0, 0)
			}
			reset()
			direct := run(s.server.Addr, func() {})
			reset()
			proxied := run(s.proxy.Listen["redis"][0], func() {
				bystander.expect("GET mine; WATCH mine; MULTI; GET mine; EXEC", "$1 7 +OK +OK +QUEUED *1 $1 7")
			})
			if diff := cmp.Diff(direct, proxied); diff != "" {
				t.Errorf("-direct +proxied:\n%.3000s", diff)
			}
			s.dial().expect("ACL WHOAMI; CLIENT GETNAME; MULTI; CLIENT GETNAME; GET mine; EXEC", "$7 default $-1 +OK +QUEUED +QUEUED *2 $-1 $-1")
		}
		for name, steps := range cases {
			t.Run(name, func(t *testing.T) {
				compare(t, func(addr string, between func()) []string { return play(t, addr, steps, between) })
			})
		}
		for _, raw := range rawCases {
			t.Run(fmt.Sprintf("raw %.20q", raw), func(t *testing.T) {
				compare(t, func(addr string, _ func()) (transcript []string) {
					c := dial(t, addr)
					c.write(raw + "QUIT\r\n")
					for reply := ""; reply != closed; transcript = append(transcript, reply) {
						reply = c.read()
					}
					return transcript
				})
			})
		}
	})
}

func TestAClientWithoutAPasswordGetsWhatItWouldDirectly(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		s := newSite(t, flavor, "", "requirepass pw")
		for _, steps := range []string{
			"b:AUTH pw; SET k 1; SELECT 1; ECHO e | GET k | SELECT 1 | ECHO e | HELLO 3 | MULTI | CLIENT SETNAME n | AUTH no | GET k | AUTH pw | GET k | RESET | GET k",
			"b:AUTH pw; PING | PING | 2<MGET 1 2 3 4 5 6 7 8 9 10 11 | b:PING",
			"AUTH no; GET k; HELLO 3 AUTH default pw; GET none; QUIT",
		} {
			if diff := cmp.Diff(play(t, s.server.Addr, steps, func() {}), play(t, s.proxy.Listen["redis"][0], steps, func() {})); diff != "" {
				t.Errorf("-direct +proxied:\n%s", diff)
			}
		}
	})
}
