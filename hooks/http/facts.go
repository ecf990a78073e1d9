package http

import "time"

const (
	maxFacts = 8192
	// factLife is how long a server is assumed not to have changed.
	factLife = 5 * time.Minute
)

// trait is something that a server was seen to do.
type trait uint8

const (
	lacksHTTP2     trait = iota
	cannotBeOpened       // its TLS must be left to the client
	keepsAlive           // it has left a connection open after a reply
	wasTunnelled         // and the log has said so
	hadStandIn           // likewise
	isSilent             // it did not answer within its head start
)

// life is how long a trait is believed. An address that was silent soon gets its head start back.
func (t trait) life() time.Duration {
	if t == isSilent {
		return resolveEvery
	}
	return factLife
}

// fact is a trait of one server.
type fact struct {
	trait trait
	of    target
}

func (h *hook) learn(t trait, of target) { h.facts.Set(fact{t, of}, time.Now()) }

func (h *hook) knows(t trait, of target) bool {
	seen, ok := h.facts.GetIfPresent(fact{t, of})
	return ok && time.Since(seen) < t.life()
}
