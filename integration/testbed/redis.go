package testbed

import (
	"fmt"
	"strconv"
	"strings"
)

// RedisFlavor is a server that speaks the Redis protocol.
type RedisFlavor string

// The flavors that the proxy is tested against.
const (
	Redis7 RedisFlavor = "redis"
	Valkey RedisFlavor = "valkey"
)

// RedisFlavors lists every flavor, for tests that run on each.
var RedisFlavors = []RedisFlavor{Redis7, Valkey}

// Redis is a running Redis or Valkey server, or a sentinel.
type Redis struct {
	*Process
	Flavor RedisFlavor
	// Addr is "127.0.0.1:port", and Socket the path of its unix socket.
	Addr, Socket string
}

// StartRedis starts an empty server that saves nothing. The lines are added to its config file. If one
// starts with "sentinel ", the server is a sentinel. "cluster-enabled yes" needs no further line.
func (b *Bed) StartRedis(flavor RedisFlavor, lines ...string) (*Redis, error) {
	server, err := Find("redis-server")
	if flavor == Valkey {
		server, err = findConda("valkey", "valkey-server")
	}
	if err != nil {
		return nil, err
	}
	r := &Redis{Flavor: flavor, Addr: b.Addr(), Socket: b.Path("redis.sock")}
	config := fmt.Sprintf("bind 127.0.0.1\nport %d\ncluster-port %d\nunixsocket %s\nsave \"\"\nrepl-diskless-sync-delay 0\n%s\n",
		Port(r.Addr), Port(b.Addr()), r.Socket, strings.Join(lines, "\n"))
	dir, err := b.Folder(string(flavor), map[string]string{"redis.conf": config})
	if err != nil {
		return nil, err
	}
	args := []string{server, dir + "/redis.conf"}
	if strings.Contains(config, "\nsentinel ") {
		args = append(args, "--sentinel")
	}
	r.Process, err = b.Start(Command{Args: args, Dir: dir}, func() error { return Accepts("unix:" + r.Socket) })
	return r, err
}

// CLI runs redis-cli against the server and returns its output, trimmed. An error reply is an error.
func (r *Redis) CLI(args ...string) (string, error) {
	out, err := r.bed.Run(Command{Args: append([]string{"redis-cli", "-e", "--no-auth-warning", "-s", r.Socket}, args...)})
	return strings.TrimSpace(out), err
}

// Info returns a number from INFO, such as connected_clients, which counts the connection that asks.
// The options go to redis-cli, for a server that needs a password.
func (r *Redis) Info(field string, options ...string) (int, error) {
	info, err := r.CLI(append(options, "INFO")...)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(info) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			return strconv.Atoi(strings.TrimSpace(value))
		}
	}
	return 0, fmt.Errorf("INFO has no field %q", field)
}
