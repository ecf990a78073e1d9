package redis

import (
	"slices"
	"sync"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// bulkChunk is the size from which bytes are offered to the socket before they are copied.
const bulkChunk = 32 << 10

// outbox is the write side of a connection that several goroutines write to. None of them ever waits for the
// peer: what the socket does not take at once is left to a goroutine that lives only that long.
type outbox struct {
	conn *socket.Conn

	mu      sync.Mutex
	chunks  [][]byte // pooled buffers
	size    int      // bytes in chunks, and in the send under way
	sending bool     // one goroutine is using conn, and goes on until chunks is empty
	ending  bool     // half-close once all is sent
	broken  bool     // a send has failed, and all further bytes are dropped
	shrunk  chan struct{}
}

// write queues p for the next flush.
func (o *outbox) write(p []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(p) >= bulkChunk && o.size == 0 && !o.sending && !o.broken {
		n, _ := o.conn.TrySend(p) // an error comes again with the rest
		p = p[n:]
	}
	for len(p) > 0 && !o.broken {
		last := len(o.chunks) - 1
		if last < 0 || len(o.chunks[last]) == cap(o.chunks[last]) {
			o.chunks = append(o.chunks, socket.BorrowBuffer(min(o.size+len(p), bulkChunk)))
			last++
		}
		chunk := o.chunks[last]
		n := min(len(p), cap(chunk)-len(chunk))
		o.chunks[last], p = append(chunk, p[:n]...), p[n:]
		o.size += n
	}
}

// flush starts to send what is queued.
func (o *outbox) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sending {
		return
	}
	o.sending = true
	for len(o.chunks) > 0 {
		if rest := o.sendFirst(o.conn.TrySend); rest {
			go o.drain()
			return
		}
	}
	if o.ending {
		go o.drain()
		return
	}
	o.sending = false
}

// end is flush, after which the peer is told that nothing more will come.
func (o *outbox) end() {
	o.mu.Lock()
	o.ending = true
	o.mu.Unlock()
	o.flush()
}

func (o *outbox) drain() {
	o.mu.Lock()
	for len(o.chunks) > 0 {
		o.sendFirst(o.conn.Unbuffered().Write)
	}
	o.sending = o.ending // for good, so that nobody uses conn again
	ending := o.ending
	o.mu.Unlock()
	if ending {
		_ = o.conn.CloseWrite()
	}
}

// sendFirst sends the first chunk, outside the lock, and reports whether some of it is left.
func (o *outbox) sendFirst(send func([]byte) (int, error)) (rest bool) {
	chunk := o.chunks[0]
	o.chunks = slices.Delete(o.chunks, 0, 1)
	o.mu.Unlock()
	n, err := send(chunk)
	o.mu.Lock()
	o.size -= n
	if rest = err == nil && n < len(chunk); rest {
		o.chunks = slices.Insert(o.chunks, 0, append(chunk[:0], chunk[n:]...))
	} else {
		socket.ReleaseBuffer(chunk)
	}
	if err != nil {
		o.chunks, o.size, o.broken = nil, 0, true
	}
	o.stirLocked()
	return rest
}

// stir makes those who wait for the backlog to shrink look again.
func (o *outbox) stir() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stirLocked()
}

func (o *outbox) stirLocked() {
	if o.shrunk != nil {
		close(o.shrunk)
		o.shrunk = nil
	}
}

func (o *outbox) backlog() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size
}

// over returns nil if at most limit bytes are unsent, and otherwise a channel that closes when some have left.
func (o *outbox) over(limit int) <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.size <= limit {
		return nil
	}
	if o.shrunk == nil {
		o.shrunk = make(chan struct{})
	}
	return o.shrunk
}

// await flushes, and waits until at most limit bytes are unsent. Closing the connection ends the wait.
func (o *outbox) await(limit int) {
	o.flush()
	for shrunk := o.over(limit); shrunk != nil; shrunk = o.over(limit) {
		<-shrunk
	}
}
