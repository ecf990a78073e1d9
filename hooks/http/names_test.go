package http

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// zone is a resolver that knows names, each with its addresses between spaces.
type zone map[string]string

func (z zone) lookup(_ context.Context, _, name string) (addresses []netip.Addr, err error) {
	for address := range strings.FieldsSeq(z[name]) {
		addresses = append(addresses, netip.MustParseAddr(address))
	}
	if addresses == nil {
		return nil, errors.New("no such host")
	}
	return addresses, nil
}

// These addresses are only judged, never dialed.
func TestAStandInIsOfTheSameNameAndClass(t *testing.T) {
	const mixed = "192.0.2.1 ::ffff:192.0.2.2 2001:db8::1 10.0.0.1 ::ffff:10.0.0.2 fd00::1 127.0.0.1 ::1 169.254.7.7 169.254.7.8 " +
		"0.0.0.0 :: 0.1.2.3 100.64.0.1 100.64.0.2 192.0.0.8 198.18.0.1 224.0.0.1 240.0.0.1 ::10.0.0.3 64:ff9b::a00:1 2002:a00:1:: 2001::1 fec0::1 "
	book := newNameBook(zone{"a.test": mixed + awsMetadata.String(), "192.0.2.1": mixed, "*.test": mixed}.lookup, hostList{})
	for _, c := range []struct{ name, given, want string }{
		{"a.test", "192.0.2.1", "[192.0.2.2 2001:db8::1]"},
		{"a.test", "10.0.0.2", "[10.0.0.1 fd00::1]"},
		{"a.test", "127.0.0.1", "[::1]"},
		{"a.test", "169.254.7.7", "[169.254.7.8]"},
		{"a.test", "100.64.0.1", "[]"},
		{"a.test", "192.0.2.9", "[]"},
		{"unknown.test", "192.0.2.1", "[]"},
		{"192.0.2.1", "192.0.2.1", "[]"},
		{"*.test", "192.0.2.1", "[]"},
		{"", "192.0.2.1", "[]"},
		{"localhost", "127.0.0.1", "[::1]"},
		{"app.localhost", "127.0.0.1", "[::1]"},
		{"localhost", "127.0.0.2", "[]"},
	} {
		if got := fmt.Sprint(book.siblings(c.name, netip.MustParseAddr(c.given))); got != c.want {
			t.Errorf("%q at %s: got %s, want %s", c.name, c.given, got, c.want)
		}
	}
}

func TestGuessesAreTheLatestNamesSeenAndThePlainOnesListed(t *testing.T) {
	intercept, err := parseHostList([]string{"API.test", "*.b.test", "*", "192.0.2.1"})
	must(t, err)
	book, address := newNameBook(nil, intercept), socket.TCP("192.0.2.1:443")
	for _, name := range append(strings.Fields("a b c d e f g h i i 192.0.2.1 ::1"), "", strings.Repeat("x", maxNameLength+1)) {
		book.note(address, name)
	}
	book.note(socket.TCP("192.0.2.2:443"), "elsewhere")
	if got := book.guesses(address); !slices.Equal(got, strings.Fields("i h g f e d c b localhost api.test")) {
		t.Errorf("got %q", got)
	}
}

func TestALookupIsBoundedAndServesForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lookups := 0
		book := newNameBook(func(ctx context.Context, _, _ string) ([]netip.Addr, error) {
			lookups++
			<-ctx.Done()
			return nil, ctx.Err()
		}, hostList{})
		for i, want := range []int{1, 1, 2} {
			if book.addresses("a.test"); lookups != want {
				t.Errorf("call %d: %d lookups, want %d", i, lookups, want)
			}
			time.Sleep(resolveEvery / 2)
		}
	})
}
