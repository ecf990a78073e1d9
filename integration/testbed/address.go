package testbed

import (
	"net"
	"strconv"
	"strings"
	"time"
)

// Dial connects to an address in the config file's spelling: "host:port" or "unix:/path".
func Dial(addr string) (net.Conn, error) {
	kind, where := network(addr)
	return net.DialTimeout(kind, where, Patience)
}

func network(addr string) (kind, where string) {
	if path, ok := strings.CutPrefix(addr, "unix:"); ok {
		return "unix", path
	}
	return "tcp", addr
}

// Accepts reports why addr does not accept a connection, or nil if it does.
func Accepts(addr string) error {
	conn, err := Dial(addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

// Port returns the port of "host:port", or 0 if addr has none.
func Port(addr string) int {
	port, _ := strconv.Atoi(addr[strings.LastIndexByte(addr, ':')+1:])
	return port
}

// Patience bounds every wait for something that should happen soon. It is long because machines are busy.
const Patience = time.Minute

// Await calls check until it returns nil, and returns its last error if that takes longer than Patience.
func Await(check func() error) error {
	deadline := time.Now().Add(Patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
