package http

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

const (
	maxBookEntries  = 4096
	maxNameLength   = 253
	namesPerAddress = 8
	maxSiblings     = 8
	// lookupLimit is the longest that a slow name server can delay a refusal.
	lookupLimit = time.Second
)

// nameBook finds the names behind an address, and the other addresses of those names.
type nameBook struct {
	resolve lookup
	always  []string // may stand behind any address
	seen    *otter.Cache[socket.Address, []string]
	answers *otter.Cache[string, *answer]
}

// answer is one lookup. It serves for resolveEvery, so that a host that is down causes no flood of them.
type answer struct {
	asked     time.Time
	addresses func() []netip.Addr // waits for them
}

func newNameBook(resolve lookup, intercept hostList) *nameBook {
	return &nameBook{
		resolve: resolve,
		always:  slices.DeleteFunc(append([]string{"localhost"}, intercept.names...), func(name string) bool { return !isName(name) }),
		seen:    otter.Must(&otter.Options[socket.Address, []string]{MaximumSize: maxBookEntries}),
		answers: otter.Must(&otter.Options[string, *answer]{MaximumSize: maxBookEntries}),
	}
}

// isName reports whether a canonical host is one name: no address, and no wildcard.
func isName(host string) bool {
	_, err := netip.ParseAddr(host)
	return err != nil && len(host) <= maxNameLength && hostPattern.MatchString(host) && host[0] != '*'
}

// note remembers that a client called address by name. Of two at once, one may be lost until it is next seen.
func (b *nameBook) note(address socket.Address, name string) {
	if known, _ := b.seen.GetIfPresent(address); !slices.Contains(known, name) && isName(name) {
		b.seen.Set(address, append([]string{name}, known[:min(len(known), namesPerAddress-1)]...))
	}
}

// guesses returns the names that a client may have resolved to address.
func (b *nameBook) guesses(address socket.Address) []string {
	known, _ := b.seen.GetIfPresent(address)
	return slices.Concat(known, b.always)
}

// siblings returns the addresses that may stand in for given when a client calls name. There are
// none unless name leads to given, since the client must then have chosen it, as CURLOPT_RESOLVE does.
func (b *nameBook) siblings(name string, given netip.Addr) (others []netip.Addr) {
	if !isName(name) || classOf(given) == special {
		return nil
	}
	listed := false
	for _, ip := range b.addresses(name) {
		if ip = ip.Unmap(); ip == given {
			listed = true
		} else if classOf(ip) == classOf(given) && len(others) < maxSiblings {
			others = append(others, ip)
		}
	}
	if !listed {
		return nil
	}
	return others
}

func (b *nameBook) addresses(name string) []netip.Addr {
	// curl asks no resolver for these (RFC 6761, section 6.3), and a hosts file may lack ::1.
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	a, _ := b.answers.Compute(name, func(old *answer, found bool) (*answer, otter.ComputeOp) {
		if found && time.Since(old.asked) < resolveEvery {
			return old, otter.CancelOp
		}
		return &answer{time.Now(), sync.OnceValue(func() []netip.Addr {
			ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
			defer cancel()
			addresses, _ := b.resolve(ctx, "ip", name) // a name that fails has none
			return addresses
		})}, otter.WriteOp
	})
	return a.addresses()
}
