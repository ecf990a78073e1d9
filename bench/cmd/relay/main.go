// Relay is the benchmark's floor: the least that a Go program can do to stand between a client and a server.
// It gives each client a connection of its own and copies bytes, with one read and one write per message.
//
// Usage: relay LISTEN UPSTREAM, where each is "host:port" or "unix:/path".
package main

import (
	"io"
	"log"
	"net"
	"os"
	"strings"
	"sync"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: relay LISTEN UPSTREAM")
	}
	listener, err := net.Listen(network(os.Args[1]))
	if err != nil {
		log.Fatal(err)
	}
	for {
		client, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go serve(client, os.Args[2])
	}
}

func network(addr string) (kind, where string) {
	if path, ok := strings.CutPrefix(addr, "unix:"); ok {
		return "unix", path
	}
	return "tcp", addr
}

func serve(client net.Conn, addr string) {
	upstream, err := net.Dial(network(addr))
	if err != nil {
		log.Print(err)
		_ = client.Close()
		return
	}
	go pipe(upstream, client)
	pipe(client, upstream)
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func pipe(to, from net.Conn) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	// The wrappers keep io from splicing, which takes more system calls for each small message.
	_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer[:])
	_ = to.Close()
}
