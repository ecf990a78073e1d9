package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/hookproxy/hookproxy/hooks/redis/resp"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

const (
	// Sentinels are polled: an announcement can be missed while reconnecting, and a poll also shows that they live.
	pollEvery   = 200 * time.Millisecond
	pollTimeout = 2 * time.Second
	// lastWord is how long a silent sentinel's answer stands, so that one which missed a failover cannot undo it.
	// After that, a lower epoch is believed: the sentinels may have been set up anew.
	lastWord = time.Minute
	// forgetAfter is how long a sentinel that is not in the config may be silent before it is asked no more.
	forgetAfter  = 10 * time.Minute
	maxSentinels = 32
)

// sentinelWatch follows what each sentinel says about the primary.
type sentinelWatch struct {
	hook   *hook
	login  []byte
	listed []socket.Address

	mu       sync.Mutex
	opinions map[socket.Address]opinion
	found    bool          // some sentinel has named a primary
	settled  chan struct{} // closed when one has, or all have failed
}

// opinion is one sentinel's last answer. The zero value is none yet.
type opinion struct {
	primary node
	epoch   int64
	heard   time.Time
	err     error // why it has been silent since
}

func (h *hook) watchSentinels(login []byte) {
	h.sentinel = &sentinelWatch{hook: h, login: login, listed: h.table.addresses(), opinions: map[socket.Address]opinion{}, settled: make(chan struct{})}
	for _, address := range h.sentinel.listed {
		h.sentinel.add(address)
	}
}

// add begins to watch a sentinel, if it is new.
func (w *sentinelWatch) add(address socket.Address) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.opinions[address]; !known && len(w.opinions) < len(w.listed)+maxSentinels {
		w.opinions[address] = opinion{heard: time.Now()}
		w.hook.service.Go(func() { w.watch(w.hook.service.Context(), address) })
	}
}

// forget drops a sentinel that has long been silent and is not in the config, and reports whether it did.
func (w *sentinelWatch) forget(address socket.Address) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	gone := time.Since(w.opinions[address].heard) > forgetAfter && !slices.Contains(w.listed, address)
	if gone {
		delete(w.opinions, address)
	}
	return gone
}

// await waits for the first answers. The last primary stands for as long as no sentinel can be reached.
func (w *sentinelWatch) await(ctx context.Context) error {
	select {
	case <-w.settled:
	case <-ctx.Done():
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.found {
		return nil
	}
	return fmt.Errorf("no sentinel has named the primary: %w", errors.Join(w.opinions[w.listed[0]].err, ctx.Err()))
}

func (w *sentinelWatch) watch(ctx context.Context, address socket.Address) {
	for ctx.Err() == nil && !w.forget(address) {
		err := w.poll(ctx, address)
		if ctx.Err() == nil && w.record(address, opinion{err: fmt.Errorf("%s: %w", address, err)}) {
			w.hook.warn("cannot ask a sentinel", nodeAt(address), err)
		}
		sleep(ctx, pollEvery)
	}
}

// poll asks one sentinel again and again, until that fails.
func (w *sentinelWatch) poll(ctx context.Context, address socket.Address) error {
	dialing, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	conn, done, err := w.hook.connect(dialing, address)
	if err != nil {
		return err
	}
	done()
	defer func() { _ = conn.Close() }()
	name := w.hook.table.Sentinel
	// During a failover, only the second of these names the promoted server.
	details, primary := resp.AppendRequest(nil, "SENTINEL", "MASTER", name), resp.AppendRequest(nil, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", name)
	peers := resp.AppendRequest(nil, "SENTINEL", "SENTINELS", name)
	for login := w.login; ctx.Err() == nil; login = nil {
		_ = conn.SetDeadline(time.Now().Add(pollTimeout))
		replies, err := exchange(conn, login, details, primary, peers)
		if err != nil {
			return err
		}
		hostPort := replies[2].Elements()
		switch {
		case replies[0].IsError():
			return errors.New(refusal(replies[0]).Error() + "; check sentinel_password_file")
		case replies[2].IsError():
			return errors.New(refusal(replies[2]).Error() + "; check that this is a sentinel, and sentinel_password_file")
		case len(hostPort) != 2:
			return fmt.Errorf("it knows no primary named %q", name)
		}
		epoch := number(replies[1], "config-epoch")
		w.record(address, opinion{primary: peerOf(nodeAt(address), string(hostPort[0].Text()), hostPort[1].Int()), epoch: epoch, heard: time.Now()})
		for _, peer := range replies[3].Elements() {
			if !strings.Contains(field(peer, "flags"), "s_down") {
				w.add(peerOf(nodeAt(address), field(peer, "ip"), number(peer, "port")).Value())
			}
		}
		sleep(ctx, pollEvery)
	}
	return ctx.Err()
}

// record takes a sentinel's opinion, and follows the one with the highest epoch: the others have missed a failover.
// It reports whether that sentinel has just begun to fail.
func (w *sentinelWatch) record(address socket.Address, o opinion) (newFailure bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := w.opinions[address]; o.err != nil {
		newFailure, last.err = last.err == nil, o.err
		o = last
	}
	w.opinions[address] = o
	best, current := opinion{epoch: -1}, w.hook.layout.Load().home()
	for _, o := range w.opinions {
		// At a tie the primary stays, or sentinels that spell it differently would take turns.
		better := o.epoch > best.epoch || o.epoch == best.epoch && o.primary == current
		if better && o.primary != (node{}) && time.Since(o.heard) < lastWord {
			best = o
		}
	}
	if h := w.hook; best.epoch >= 0 && (!w.found || current != best.primary) {
		w.found = true
		h.changeLayout(func(*layout) *layout { return &layout{nodes: []node{best.primary}} })
		h.accounts.expire()
		h.service.Log.Info("Sentinel names the primary", zap.Stringer("upstream", best.primary.Value()))
	}
	select {
	case <-w.settled:
	default:
		if w.found || !slices.ContainsFunc(w.listed, func(a socket.Address) bool { return w.opinions[a].err == nil }) {
			close(w.settled)
		}
	}
	return newFailure
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
