package testbed

import (
	"net"
	"slices"
	"sync"
	"time"
)

// Away is a relay that puts a server at a distance: it delays each connect and every byte of a reply by one
// round trip. Bytes in flight do not hold up those behind them, so pipelines gain what they would on a network.
type Away struct {
	// Addr is the "127.0.0.1:port" that stands for the server.
	Addr string

	gauge     *gauge
	target    string
	roundTrip time.Duration
}

// StartAway starts a relay to target, in this process. With a zero round trip it only counts connections.
func (b *Bed) StartAway(target string, roundTrip time.Duration) (*Away, error) {
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	b.OnClose(listener.Close)
	a := &Away{Addr: listener.Addr().String(), gauge: listener, target: target, roundTrip: roundTrip}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go a.relay(client)
		}
	}()
	return a, nil
}

// Connections counts the connections that were made through the relay.
func (a *Away) Connections() Count { return a.gauge.Connections() }

type halfCloser interface{ CloseWrite() error }

// delayed is part of a reply, and the time at which the client may see it.
type delayed struct {
	data []byte
	due  time.Time
}

func (a *Away) relay(client net.Conn) {
	defer func() { _ = client.Close() }()
	connected := time.Now().Add(a.roundTrip)
	server, err := Dial(a.target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	alarm, err := newAlarm()
	if err != nil {
		return
	}
	defer alarm.close()

	alarm.sleepUntil(connected)
	go func() {
		eachRead(client, func(data []byte) bool {
			_, err := server.Write(data)
			return err == nil
		})
		_ = server.(halfCloser).CloseWrite()
	}()
	inFlight := make(chan delayed, 256) // the window, past which the server feels backpressure
	go func() {
		defer close(inFlight)
		eachRead(server, func(data []byte) bool {
			inFlight <- delayed{slices.Clone(data), time.Now().Add(a.roundTrip)}
			return true
		})
	}()
	for part := range inFlight {
		alarm.sleepUntil(part.due)
		if _, err := client.Write(part.data); err != nil {
			_ = server.Close() // ends the reader, and so this loop
		}
	}
}

var readBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// eachRead passes on what conn delivers, until conn ends or f returns false.
func eachRead(conn net.Conn, f func([]byte) bool) {
	buffer := readBuffers.Get().(*[32 << 10]byte)
	defer readBuffers.Put(buffer)
	for {
		n, err := conn.Read(buffer[:])
		if err != nil || !f(buffer[:n]) {
			return
		}
	}
}
