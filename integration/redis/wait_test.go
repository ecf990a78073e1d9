package redis_test

import (
	"syscall"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

func TestWaitCountsTheClientsOwnWrites(t *testing.T) {
	eachFlavor(t, func(t *testing.T, flavor testbed.RedisFlavor) {
		s := newSite(t, flavor, "", "user plain on >pw ~k* +set +del +wait")
		replica, err := s.StartReplica(s.server)
		s.Check(err)
		c := s.dial()
		c.expect("SET k 1; WAIT 1 0", "+OK :1")
		s.Check(replica.Signal(syscall.SIGSTOP))
		c.expect("SET k 2; WAIT 1 50", "+OK :0")
		s.dial().expect("MULTI; SET k 3; EXEC; GET k; WAIT 1 50", "+OK +QUEUED *1 +OK $1 3 :0")
		s.dial().expect("AUTH plain pw; SET k 4; WAIT 1 50", "+OK +OK :0")
		s.Check(replica.Signal(syscall.SIGCONT))
		c.expect("WAIT 1 0; KEYS *", ":1 *1 $1 k")
	})
}

func TestWaitTouchesNoData(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Valkey, "", "appendonly yes", "appendfsync always", "notify-keyspace-events EA", "user app on >pw ~app:* +@read +@write +wait +waitaof")
	s.admin.write(`FUNCTION LOAD "#!lua name=lib\nredis.register_function('one', function() return 1 end)"` + "\r\n")
	s.admin.expectNext("$3 lib")
	events := dial(t, s.server.Addr)
	events.do("PSUBSCRIBE *")
	s.dial().expect("AUTH app pw; SET app:k 1; WAIT 0 0; SET app:k 2; WAITAOF 1 0 0; DEL app:k", "+OK +OK :0 +OK *2 :1 :0 :1")
	for _, event := range []string{"set", "set", "del"} {
		events.expectNext("*4 $8 pmessage $1 * $18 __keyevent@0__:" + event + " $5 app:k ")
	}
	s.admin.expect("FCALL one 0", ":1")
}

func TestWaitAOFCountsTheClientsOwnWrites(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Valkey, "", "appendonly yes")
	replica, err := s.StartReplica(s.server)
	s.Check(err)
	dial(t, replica.Addr).expect("CONFIG SET appendonly yes appendfsync always", "+OK")
	c := s.dial()
	c.expect("SET k 1; WAITAOF 1 1 0", "+OK *2 :1 :1")
	s.admin.expect("CONFIG SET appendfsync no", "+OK")
	s.Check(replica.Signal(syscall.SIGSTOP))
	c.expect("SET k 2; WAITAOF 1 1 50", "+OK *2 :0 :0")
	s.Check(replica.Signal(syscall.SIGCONT))
}
