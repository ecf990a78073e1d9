package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hookproxy/hookproxy/multiplex"
)

const (
	// proofLife is how long logins are accepted on the strength of one that the upstream accepted.
	proofLife = 5 * time.Second
	// renewAfter is when an account in use is proved again in the background, so that no login waits.
	renewAfter = proofLife - 400*time.Millisecond
	// maxPasswords is how many are kept for a user. MySQL lets an account have two.
	maxPasswords = 4
)

// identity is all that makes two upstream connections interchangeable: what a login fixes for good.
type identity struct {
	user, password string
	capabilities   uint32 // those that change what the server does
	collation      uint16
}

// account is an identity that the upstream has accepted, and the key of the pool.
type account struct {
	identity
	hook        *hook
	connections atomic.Int32
	proved      moment // when the last successful login began
	renewed     moment // when the last proof in the background began

	mu      sync.Mutex
	current *realm // for new clients; nil once the upstream refuses the account
	realms  map[*server]*realm
}

// realm is an account on one server, for as long as its rights and the server's defaults stay the same.
// A client keeps the realm of its login, as a direct session keeps its own rights and defaults.
type realm struct {
	*findings
	account *account
	server  *server
	born    instant
	initial *variables
	sets    cache[string, *variables] // so that equal sets of variables are one pointer

	// Under the account's lock.
	clients  int
	outdated bool
}

// oldestProof returns the age limit for proofs.
func (h *hook) oldestProof() instant { return max(now()-proofLife, h.doubted.get()) }

// join returns the realm for a new client, which must leave it again. It asks the upstream unless a recent proof stands.
func (h *hook) join(id identity) (*realm, error) {
	oldest := h.oldestProof()
	a, _ := h.accounts.get(id)
	for {
		if a != nil && a.proved.get() >= oldest {
			if r := a.enter(); r != nil {
				return r, nil
			}
		}
		result := <-h.share(id.flight(), func() (*account, error) { return h.prove(id, oldest) })
		if result.Err != nil {
			return nil, result.Err
		}
		a = result.Val.(*account)
	}
}

func (id *identity) flight() string { return fmt.Sprintf("%#v", *id) }

// renew proves the account again in the background, if that is due.
func (a *account) renew(t instant) {
	h, last := a.hook, a.renewed.get()
	due := t-a.proved.get() > renewAfter || a.proved.get() < h.doubted.get()
	if due && t-last > time.Second && a.renewed.at.CompareAndSwap(int64(last), int64(t)) {
		if known, _ := h.accounts.get(a.identity); known == a {
			h.share(a.flight(), func() (*account, error) { return h.prove(a.identity, t) })
		}
	}
}

// prove logs in upstream, unless that has succeeded since oldest. The new connection joins the pool.
func (h *hook) prove(id identity, oldest instant) (*account, error) {
	a, known := h.accounts.get(id)
	if !known {
		a = &account{identity: id, hook: h, realms: map[*server]*realm{}}
	}
	for a.proved.get() < oldest || !a.open() {
		l, err := a.freshLease()
		switch {
		case err == nil:
			l.Release(true)
		case errors.Is(err, multiplex.ErrExhausted), errors.Is(err, multiplex.ErrUpstreamFull):
			err = a.proveInPlace(oldest)
		}
		if err != nil {
			return nil, err
		}
	}
	h.accounts.put(id, a, len(id.user)+len(id.password)+1<<10)
	h.rememberPassword(id, true)
	return a, nil
}

// freshLease opens a connection. In a full pool it replaces one of the account's own, but never the
// last: if the password has been revoked, the clients that are logged in still need that.
func (a *account) freshLease() (*lease, error) {
	h := a.hook
	dial := func(ctx context.Context) (*upstream, error) { return h.dial(ctx, a) }
	if a.connections.Load() < 2 || h.service.Stats.Connections.Load() < int64(h.table.PoolSize) {
		return h.pool.Fresh(a, dial)
	}
	asked := now()
	l, err := h.pool.Borrow(nil, a, nil)
	if err != nil || a.proved.get() >= asked && !l.Conn.owed.open() { // the pool has grown meanwhile
		return l, err
	}
	return l.Replace(dial)
}

// proveInPlace is for when no connection can be added. It waits for its turn, and logs in again on the one that it gets.
func (a *account) proveInPlace(oldest instant) error {
	l, err := a.hook.pool.Borrow(nil, a, nil)
	if err != nil {
		return err
	}
	u, reusable := l.Conn, false
	defer func() { l.Release(reusable) }()
	if reusable = a.proved.get() >= oldest && a.open() && u.owed == nil; reusable || !u.realm.Load().resettable {
		return nil
	}
	err = u.reset(true)
	if reusable = err == nil; !isDenial(err) {
		return nil // a connection that has died has made room
	}
	a.failed(err)
	return err
}

// rememberPassword adds the password to those that scrambles are checked against, or takes it out.
func (h *hook) rememberPassword(id identity, valid bool) {
	old, _ := h.passwords.get(id.user)
	passwords := slices.DeleteFunc(slices.Clone(old), func(p string) bool { return p == id.password })
	if valid {
		passwords = slices.Insert(passwords[:min(len(passwords), maxPasswords-1)], 0, id.password)
	}
	if len(passwords) == 0 {
		h.passwords.forget(id.user)
		return
	}
	h.passwords.put(id.user, passwords, len(id.user)+len(strings.Join(passwords, "")))
}

// adopt takes in the findings of a login that began at the given time.
func (a *account) adopt(u *upstream, found *findings, began instant) {
	s := a.hook.meet(u.address, found)
	a.mu.Lock()
	defer a.mu.Unlock()
	r := a.realms[s]
	if r == nil || r.fingerprint != found.fingerprint {
		for other, old := range a.realms {
			if other == s || other.gone.Load() {
				old.outdate()
			}
		}
		r = &realm{findings: found, account: a, server: s, born: began}
		r.initial = r.intern(found.values, found.status)
		a.realms[s] = r
	}
	// Of logins that overlap, the one that began last has seen the latest change.
	if began > a.proved.get() || a.current == nil || a.current.outdated {
		a.current = r
		a.proved.set(began)
	}
	u.realm.Store(r)
	u.begin(r.initial)
}

// failed takes in a login that failed.
func (a *account) failed(err error) {
	switch {
	case isDenial(err):
		a.hook.accounts.forget(a.identity)
		a.hook.rememberPassword(a.identity, false)
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, r := range a.realms {
			r.outdate()
		}
	case !errors.Is(err, multiplex.ErrUpstreamFull):
		a.proved.set(0)
	}
}

func (a *account) open() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.current.open()
}

func (a *account) enter() *realm {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.current.open() {
		return nil
	}
	a.current.clients++
	return a.current
}

func (r *realm) open() bool { return r != nil && !r.outdated && !r.server.gone.Load() }

// stay counts a client of the realm once more, until another leave.
func (r *realm) stay() {
	r.account.mu.Lock()
	defer r.account.mu.Unlock()
	r.clients++
}

func (r *realm) leave() {
	r.account.mu.Lock()
	defer r.account.mu.Unlock()
	r.clients--
	r.retireIfUnused()
}

// outdate closes the realm to new clients. Its connections keep rights that may
// have been revoked, so they serve only the clients that had those rights.
func (r *realm) outdate() {
	delete(r.account.realms, r.server)
	r.outdated = true
	r.retireIfUnused()
}

func (r *realm) retireIfUnused() {
	if r.outdated && r.clients == 0 {
		r.account.hook.pool.RetireIf(func(u *upstream) bool { return u.realm.Load() == r })
	}
}
