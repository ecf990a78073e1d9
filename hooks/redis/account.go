package redis

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/hookproxy/hookproxy/hooks/redis/resp"
)

const (
	// proofLife is how long the server's word on a login stands.
	proofLife = 5 * time.Second
	// renewAfter leaves time to renew a proof that is in use before anyone must wait for it.
	renewAfter  = 4 * time.Second
	maxAccounts = 4096
	maxFacts    = 256
)

// account is one set of credentials, or none, for as long as the server accepts it. When that ends, the clients that
// have it keep it and its links, as they would keep their connections, and new logins cannot reach it.
type account struct {
	login  []byte // the AUTH request; nil for the anonymous user
	locked bool   // the server wants a login first

	// dedicated says why its clients cannot use shared links, or is nil.
	dedicated atomic.Pointer[string]
	// server names the server that the last proof met.
	server atomic.Pointer[string]
	// surveyFirst says that the anonymous user may ask about the server, and this user may not.
	surveyFirst atomic.Bool

	// Under the lock of accounts.
	proved   time.Time
	renewing bool
	revoked  bool
	facts    map[string]fact // by request
}

// fact is the server's reply to a set-up request.
type fact struct {
	reply resp.Value // nil if it says nothing lasting
	known bool       // false until a proof has asked
}

// accounts are the logins that the server has accepted, by AUTH request. They are kept only in memory.
type accounts struct {
	mu      sync.Mutex
	byLogin map[string]*account
	proving singleflight.Group
}

// wrongLogin is the server's reply to an AUTH that it did not accept.
type wrongLogin string

func (w wrongLogin) Error() string { return refusal(w).Error() }

// expire makes the next login of each account ask the server.
func (as *accounts) expire() {
	as.mu.Lock()
	defer as.mu.Unlock()
	for _, a := range as.byLogin {
		a.proved = time.Time{}
	}
}

// fresh reports whether a's proof still stands, and renews one that soon will not. The caller holds the lock.
func (h *hook) fresh(a *account) bool {
	age := time.Since(a.proved)
	if age > renewAfter && age < proofLife && !a.renewing && !a.revoked {
		a.renewing = true
		h.startProof(a.login)
	}
	return age < proofLife
}

// login returns the account for an AUTH request, or for nil the anonymous one.
func (c *client) login(request []byte) (*account, error) {
	as := &c.hook.accounts
	as.mu.Lock()
	a := as.byLogin[string(request)]
	fresh := a != nil && c.hook.fresh(a)
	as.mu.Unlock()
	if fresh {
		return a, nil
	}
	return c.awaitProof(request)
}

// known returns the server's reply to a set-up request of this client, or nil if only the server can give it.
func (c *client) known(request []byte) (resp.Value, error) {
	if err := c.identify(); err != nil {
		return nil, err
	}
	return c.fact(c.account, request)
}

func (c *client) fact(a *account, request []byte) (resp.Value, error) {
	as := &c.hook.accounts
	// The first proof may have been under way already, without this request.
	for proofs := 0; ; proofs++ {
		as.mu.Lock()
		f, listed := a.facts[string(request)]
		settled := f.known && (proofs > 0 || c.hook.fresh(a)) || as.byLogin[string(a.login)] != a || proofs == 2
		if !listed && !settled {
			if len(a.facts) >= maxFacts {
				clear(a.facts)
			}
			a.facts[string(request)] = fact{}
		}
		as.mu.Unlock()
		if settled {
			return f.reply, nil
		}
		var wrong wrongLogin
		if _, err := c.awaitProof(a.login); err != nil && !errors.As(err, &wrong) {
			return nil, err
		}
	}
}

// awaitProof waits until the server has judged a login, or the client's call is killed.
func (c *client) awaitProof(login []byte) (*account, error) {
	// A failure is the answer to this call, so it must come after the replies to earlier ones.
	if err := c.awaitTurn(); err != nil {
		return nil, err
	}
	c.flush()
	proof := c.hook.startProof(login)
	for {
		c.waiting.Store(true)
		c.mu.Lock()
		err := c.failure
		c.mu.Unlock()
		if err != nil {
			return nil, err
		}
		select {
		case result := <-proof:
			c.waiting.Store(false)
			a, _ := result.Val.(*account)
			return a, result.Err
		case <-c.wake:
		}
	}
}

func (h *hook) startProof(login []byte) <-chan singleflight.Result {
	login = slices.Clone(login)
	return h.accounts.proving.DoChan(string(login), func() (any, error) { return h.prove(login) })
}

// prove asks the server, on a fresh connection, about a login and all that its clients have set up.
func (h *hook) prove(login []byte) (*account, error) {
	as := &h.accounts
	as.mu.Lock()
	a := as.byLogin[string(login)]
	var requests []string
	if a != nil {
		requests = slices.Collect(maps.Keys(a.facts))
	}
	as.mu.Unlock()

	var g greeting
	err := h.dialOnce(func(ctx context.Context) (l *link, err error) {
		l, g, err = h.dialProof(ctx, login, a, requests)
		return l, err
	})

	as.mu.Lock()
	defer as.mu.Unlock()
	var wrong wrongLogin
	if a != nil && (errors.As(err, &wrong) || err == nil && g.locked != a.locked) {
		delete(as.byLogin, string(login))
		a.revoked, a = true, nil
	}
	if a != nil {
		a.renewing = false
	}
	if err != nil {
		return nil, err
	}
	if a == nil {
		a = as.add(login, g.locked)
	}
	a.proved = g.asked
	a.server.Store(new(g.server))
	a.surveyFirst.Store(g.surveyFirst)
	h.setSharing(a, g)
	for i, request := range requests {
		a.facts[request] = fact{reply: lasting(g.replies[i]), known: true}
	}
	return a, nil
}

func (as *accounts) add(login []byte, locked bool) *account {
	if as.byLogin == nil {
		as.byLogin = map[string]*account{}
	}
	for key, other := range as.byLogin {
		if len(as.byLogin) < maxAccounts {
			break
		}
		other.revoked = true
		delete(as.byLogin, key)
	}
	a := &account{login: login, locked: locked, facts: map[string]fact{}}
	as.byLogin[string(login)] = a
	return a
}

// lasting returns nil for an error that tells of the moment, such as BUSY or LOADING.
func lasting(reply resp.Value) resp.Value {
	if reply.IsError() && !reply.HasPrefix("-ERR") && !reply.HasPrefix("-NO") {
		return nil
	}
	return reply
}

// setSharing decides whether the account's clients may use shared links.
func (h *hook) setSharing(a *account, g greeting) {
	if g.limitKnown {
		h.limitsOutput.Store(g.limitsOutput)
	}
	var reason, advice string
	switch {
	case g.locked:
		// Before a login, the server closes a connection whose request is not tiny.
		reason = "no login"
	case g.busy:
		return
	case g.server == "" && h.mustTellServers():
		reason = pinUnknownServer
		advice = "the upstream's address may lead to several servers, which a user who may not run INFO cannot tell apart, so each of " +
			"that user's clients keeps a connection; allow INFO, or set single_server = true"
	case h.limitsOutput.Load():
		reason = "output limit"
		advice = "client-output-buffer-limit is set for normal clients, so calls are not pipelined on shared connections"
	default:
		a.dedicated.Store(nil)
		return
	}
	if a.dedicated.Swap(&reason) == nil && advice != "" {
		h.service.Log.Warn(advice)
	}
}
