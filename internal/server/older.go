package server

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hookproxy/hookproxy/internal/admin"
	"github.com/hookproxy/hookproxy/multiplex"
)

// olderPatience is well below the time for which the prepend waits for its answer.
const olderPatience = 100 * time.Millisecond

// olderProcesses are those that have been upgraded and still serve their last clients.
type olderProcesses struct {
	mu      sync.Mutex
	clients []*olderProcess
}

type olderProcess struct {
	*admin.Client
	resumeOverlap func()
}

func findOlder(runtime *multiplex.Runtime) *olderProcesses {
	var o olderProcesses
	for _, pid := range admin.OldPIDs(runtime.StateDir) {
		o.clients = append(o.clients, &olderProcess{admin.NewClient(admin.OldSocketPath(runtime.StateDir, pid)), runtime.PauseOverlap()})
	}
	return &o
}

// scriptStarts lets each close the worker's persistent connections before the script can pick them up.
func (o *olderProcesses) scriptStarts(pid int) {
	o.tell(func(ctx context.Context, old *admin.Client) error { return old.ScriptStarts(ctx, pid) })
}

// stop passes a stop on, and waits for them all.
func (o *olderProcesses) stop(ctx context.Context) {
	await(ctx, func() bool {
		return o.tell(func(ctx context.Context, old *admin.Client) error { return old.Stop(ctx) }) == 0
	})
}

// tell sends a message to each, forgets those that have ended, and returns how many it knew.
func (o *olderProcesses) tell(send func(context.Context, *admin.Client) error) int {
	o.mu.Lock()
	clients := slices.Clone(o.clients)
	o.mu.Unlock()
	if len(clients) == 0 {
		return 0
	}
	ctx, cancel := context.WithTimeout(context.Background(), olderPatience)
	defer cancel()
	for _, old := range clients {
		if errors.Is(send(ctx, old.Client), admin.ErrNotRunning) {
			old.resumeOverlap()
			o.mu.Lock()
			o.clients = slices.DeleteFunc(o.clients, func(other *olderProcess) bool { return other == old })
			o.mu.Unlock()
		}
	}
	return len(clients)
}
