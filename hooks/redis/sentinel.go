package redis

import (
	"context"
	"errors"
	"fmt"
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
)

// sentinelWatch follows what each sentinel says about the primary.
type sentinelWatch struct {
	hook  *hook
	login []byte

	mu       sync.Mutex
	opinions []opinion
	found    bool          // some sentinel has named a primary
	settled  chan struct{} // closed when one has, or all have failed
}

// opinion is one sentinel's last answer. The zero value is none yet.
type opinion struct {
	primary node
	epoch   int64
	err     error
}

func (h *hook) watchSentinels(login []byte) {
	addresses := h.table.addresses()
	h.sentinel = &sentinelWatch{hook: h, login: login, opinions: make([]opinion, len(addresses)), settled: make(chan struct{})}
	for i, address := range addresses {
		h.service.Go(func() { h.sentinel.watch(h.service.Context(), i, address) })
	}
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
	return fmt.Errorf("no sentinel has named the primary: %w", errors.Join(w.opinions[0].err, ctx.Err()))
}

func (w *sentinelWatch) watch(ctx context.Context, i int, address socket.Address) {
	for ctx.Err() == nil {
		err := w.poll(ctx, address, func(o opinion) { w.record(i, o) })
		if ctx.Err() == nil && w.record(i, opinion{err: fmt.Errorf("%s: %w", address, err)}) {
			w.hook.warn("cannot ask a sentinel", nodeAt(address), err)
		}
		sleep(ctx, pollEvery)
	}
}

// poll asks one sentinel again and again, until that fails.
func (w *sentinelWatch) poll(ctx context.Context, address socket.Address, report func(opinion)) error {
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
	for login := w.login; ctx.Err() == nil; login = nil {
		_ = conn.SetDeadline(time.Now().Add(pollTimeout))
		replies, err := exchange(conn, login, details, primary)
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
		epoch := resp.Value(":" + field(replies[1], "config-epoch")).Int()
		report(opinion{primary: peerOf(nodeAt(address), string(hostPort[0].Text()), hostPort[1].Int()), epoch: epoch})
		sleep(ctx, pollEvery)
	}
	return ctx.Err()
}

// record takes a sentinel's opinion, and follows the one with the highest epoch: the others have missed a failover.
// It reports whether that sentinel has just begun to fail.
func (w *sentinelWatch) record(i int, o opinion) (newFailure bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	newFailure = o.err != nil && w.opinions[i].err == nil
	w.opinions[i] = o
	best, failures := opinion{epoch: -1}, 0
	for _, o := range w.opinions {
		if o.err != nil {
			failures++
		} else if o.primary != (node{}) && o.epoch > best.epoch {
			best = o
		}
	}
	if h := w.hook; best.epoch >= 0 && (!w.found || h.layout.Load().home() != best.primary) {
		w.found = true
		h.changeLayout(func(*layout) *layout { return &layout{nodes: []node{best.primary}} })
		h.accounts.expire()
		h.service.Log.Info("Sentinel names the primary", zap.Stringer("upstream", best.primary.Value()))
	}
	select {
	case <-w.settled:
	default:
		if w.found || failures == len(w.opinions) {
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
