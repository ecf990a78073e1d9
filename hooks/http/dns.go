package http

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// resolveEvery is how soon pooled connections follow a change in DNS. A direct
// client would resolve the name for each call.
const resolveEvery = 5 * time.Second

// lookup has the form of net.Resolver.LookupNetIP.
type lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)

// followDNS runs until the service closes.
func (h *hook) followDNS(resolve lookup) {
	for tick := time.Tick(resolveEvery); ; {
		select {
		case <-h.service.Context().Done():
			return
		case <-tick:
			h.retireMoved(resolve)
		}
	}
}

// retireMoved retires the connections whose name no longer leads to their address.
// A name that does not resolve just now keeps its connections.
func (h *hook) retireMoved(resolve lookup) {
	names := map[string]bool{}
	h.pool.RetireIf(func(up *upstream) bool {
		names[up.resolved] = true
		return false
	})
	delete(names, "")

	ctx, cancel := context.WithTimeout(h.service.Context(), resolveEvery)
	defer cancel()
	var current sync.Map
	var lookups errgroup.Group
	lookups.SetLimit(8)
	for name := range names {
		lookups.Go(func() error {
			if addresses, err := resolve(ctx, "ip", name); err == nil {
				current.Store(name, addresses)
			}
			return nil
		})
	}
	_ = lookups.Wait()
	h.pool.RetireIf(func(up *upstream) bool {
		addresses, known := current.Load(up.resolved)
		return known && !slices.ContainsFunc(addresses.([]netip.Addr), func(ip netip.Addr) bool { return ip.Unmap() == up.ip })
	})
}
