package overlap

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// threeOfEach makes three reads on each hook, of which the last two can go early.
var threeOfEach = []step{
	{Op: "select", Key: "id"}, {Op: "prepared", Key: "id"}, {Op: "select-list", Key: "id"},
	{Op: "get", Key: "id"}, {Op: "get-many", Key: "id"}, {Op: "get", Key: "11"},
	{Op: "fetch", Key: "id"}, {Op: "fetch", Key: "10"}, {Op: "fetch", Key: "11"},
}

func TestAPageOverlapsFromItsThirdRunAndOnlyIfItIsAGet(t *testing.T) {
	t.Parallel()
	s := newWorld(t, testbed.MariaDB).newSide("on", true)
	s.install("page", threeOfEach)
	for id := 12; id < 16; id++ {
		s.play("POST", fmt.Sprint("/page?id=", id), "alice")
	}
	s.expectEarly(earlyCalls{})
	for id := 12; id < 15; id++ {
		s.play("GET", fmt.Sprint("/page?id=", id), "alice")
	}
	s.expectEarly(earlyCalls{Sent: 2, Claimed: 2})

	s.asked("on")
	s.play("GET", "/page?id=15", "bob")
	if asked := s.asked("on"); len(asked) != 3 || slices.ContainsFunc(asked, func(r string) bool { return !strings.HasSuffix(r, "Bearer bob") }) {
		t.Errorf("for bob's page, the origin got %q", asked)
	}

	patterns, err := s.proxy.Run("patterns")
	s.Check(err)
	for text, want := range map[string]bool{
		"mysql SELECT value FROM items WHERE id = ?": true, "redis MGET": true, "http GET": true,
		"alice": false, "item:1": false, "item/1": false,
	} {
		if strings.Contains(patterns, text) != want {
			t.Errorf("%q should be listed: %v\n%s", text, want, patterns)
		}
	}
}

func TestWithoutThePrependNothingOverlaps(t *testing.T) {
	t.Parallel()
	s := newWorld(t, testbed.MariaDB).newSide("on", false)
	s.install("page", threeOfEach)
	for id := 12; id < 17; id++ {
		s.play("GET", fmt.Sprint("/page?id=", id), "alice")
	}
	s.expectEarly(earlyCalls{})
}

func (s *side) expectEarly(want earlyCalls) {
	for hook, got := range s.earlyCalls() {
		if got != want {
			s.t.Fatalf("%s: %+v, want %+v", hook, got, want)
		}
	}
}
