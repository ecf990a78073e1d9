package testbed

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// SentinelName is the name under which a Sentinel knows its primary.
const SentinelName = "main"

// Sentinel is a running sentinel that watches one primary and one replica.
type Sentinel struct {
	*Redis
	// Primary and Replica change places in Failover.
	Primary, Replica *Redis
}

// StartReplica starts a replica of primary, and waits until it follows.
func (b *Bed) StartReplica(primary *Redis) (*Redis, error) {
	replica, err := b.StartRedis(primary.Flavor, fmt.Sprintf("replicaof 127.0.0.1 %d", Port(primary.Addr)))
	if err != nil {
		return nil, err
	}
	return replica, replica.AwaitOutput("connected", "ROLE")
}

// StartSentinel starts a primary, a replica, and a sentinel with a quorum of one. The lines go into the sentinel's
// config file; if they set a password, it must be "secret".
func (b *Bed) StartSentinel(flavor RedisFlavor, lines ...string) (*Sentinel, error) {
	var s Sentinel
	var err error
	if s.Primary, err = b.StartRedis(flavor); err != nil {
		return nil, err
	}
	if s.Replica, err = b.StartReplica(s.Primary); err != nil {
		return nil, err
	}
	monitor := fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 1", SentinelName, Port(s.Primary.Addr))
	s.Redis, err = b.StartRedis(flavor, append(lines, monitor)...)
	return &s, err
}

// Failover promotes the replica, and returns as soon as the sentinel names it as the primary.
func (s *Sentinel) Failover() error {
	// The sentinel refuses until it has heard from the replica.
	if err := s.AwaitOutput("OK", "-a", "secret", "SENTINEL", "FAILOVER", SentinelName); err != nil {
		return err
	}
	s.Primary, s.Replica = s.Replica, s.Primary
	return s.AwaitOutput(strconv.Itoa(Port(s.Primary.Addr)), "-a", "secret", "SENTINEL", "GET-MASTER-ADDR-BY-NAME", SentinelName)
}

// AwaitOutput repeats a command until one line of its output is want.
func (r *Redis) AwaitOutput(want string, args ...string) error {
	return Await(func() error {
		out, err := r.CLI(args...)
		for line := range strings.Lines(out) {
			if strings.TrimSpace(line) == want {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("%q printed %q, without the line %q", args, out, want))
	})
}
