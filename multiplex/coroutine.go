package multiplex

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// State is what a coroutine is doing.
type State string

// The states of a coroutine.
const (
	Idle                 State = "idle"
	WaitingForConnection State = "waiting for a connection"
	WaitingForUpstream   State = "waiting for the upstream"
	Pinned               State = "pinned" // between calls, and holding a connection
)

// Coroutine is one client connection and the goroutine that serves it. Its
// methods are safe from any goroutine.
type Coroutine struct {
	ID      uint64
	Service *Service
	Client  *socket.Conn
	Peer    socket.Peer

	index  int // in the runtime's list, under its lock
	born   instant
	ctx    context.Context
	cancel context.CancelFunc
	worker *worker // nil if the client's process is unknown
	tied   atomic.Pointer[Script]
	began  atomic.Int64 // the instant at which the current call began; 0 between calls

	sibling    *list.Element // in the worker's clients
	reconnects atomic.Bool   // Leaving has been asked

	mu   sync.Mutex
	pin  string
	call call

	writing    bool    // the current call may change something upstream
	writingFor *Script // nil if the client is tied to none
}

func newCoroutine(service *Service, client *socket.Conn, peer socket.Peer) *Coroutine {
	co := &Coroutine{Service: service, Client: client, Peer: peer, born: now()}
	co.ctx, co.cancel = context.WithCancel(context.Background())
	service.Runtime.Scripts.join(co)
	service.Runtime.register(co)
	return co
}

func (co *Coroutine) finish() {
	co.End(Failed)
	co.Pin("")
	co.cancel()
	co.Service.Runtime.unregister(co)
	co.Service.Runtime.Scripts.leave(co)
}

// Context ends with the coroutine, or when it is disconnected. A client that
// leaves does not end it, since its call is still delivered.
func (co *Coroutine) Context() context.Context { return co.ctx }

// Log returns a logger that names the coroutine and its script. It allocates.
func (co *Coroutine) Log() *zap.Logger {
	log := co.Service.Log.With(zap.Uint64("coroutine", co.ID))
	if script := co.Script(); script != nil {
		log = log.With(zap.Stringer("script", script))
	}
	return log
}

// Script returns the PHP request that the client is serving now, or nil. A
// persistent connection serves many in turn, so ask again for each call.
func (co *Coroutine) Script() *Script {
	script := co.tied.Load()
	if script == nil && co.worker != nil {
		script = co.worker.script.Load()
	}
	if script == nil || script.Ended() {
		return nil
	}
	return script
}

// Tie assigns the client to the script that holds token. An unknown token ties it to none.
func (co *Coroutine) Tie(token []byte) { co.tied.Store(co.Service.Runtime.Scripts.byToken(token)) }

// Pin records why the client keeps a connection between calls, or with "" that
// it no longer does. A reason is one of a few fixed names, never a client's text.
func (co *Coroutine) Pin(reason string) {
	co.mu.Lock()
	previous := co.pin
	co.pin = reason
	co.mu.Unlock()
	if previous != reason {
		co.Service.Stats.movePin(previous, reason)
	}
}

// Disconnect cancels the client's call and closes its connection.
func (co *Coroutine) Disconnect() {
	co.Cancel()
	co.cancel()
	_ = co.Client.Close()
}

// Snapshot is a coroutine at one moment.
type Snapshot struct {
	State    State
	Pin      string
	Age      time.Duration
	StateAge time.Duration // since the current call began, or the last one ended
	Script   *Script
	Call     string // the current call as its hook describes it
}

// Snapshot says what the coroutine is doing.
func (co *Coroutine) Snapshot() Snapshot {
	co.mu.Lock()
	t, began := now(), instant(co.began.Load())
	snapshot := Snapshot{State: Idle, Pin: co.pin, Age: t.since(co.born), StateAge: t.since(max(co.born, began, co.call.ended))}
	var text []byte
	switch {
	case began != 0:
		snapshot.State, text = WaitingForUpstream, append(text, co.call.text...)
		if co.call.queued {
			snapshot.State = WaitingForConnection
		}
	case co.pin != "":
		snapshot.State = Pinned
	}
	co.mu.Unlock()
	snapshot.Script = co.Script()
	if len(text) > 0 {
		snapshot.Call = co.Service.hook.Describe(text)
	}
	return snapshot
}
