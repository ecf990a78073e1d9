package overlap

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

var (
	readsByHook = [][]string{
		{"select", "select", "prepared", "prepared", "select-list", "select-private", "select-warning", "select-found", "select-time"},
		{"get", "get", "get-many", "get-private"},
		{"fetch", "fetch", "fetch", "fetch-missing"},
	}
	disturbances = []string{"update", "update-tcp", "rollback", "poll", "time-zone", "set", "other-database", "post", "fetch-undeclared"}
)

// randomProgram is runs of reads on one hook, which overlap learns, with all else strewn between.
func randomProgram(random *rand.Rand) []step {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var program []step
	for range 2 + random.IntN(2) {
		reads := readsByHook[random.IntN(len(readsByHook))]
		for range 3 + random.IntN(4) {
			read := step{Op: pick(reads...), Key: pick("id", "id", "last", "10", "11", "12", "13"), When: pick("", "", "", "", "", "", "", "odd")}
			if random.IntN(3) == 0 {
				// It touches what the next read asks for, and mostly comes as a surprise.
				program = append(program, step{Op: pick(disturbances...), Key: read.Key, When: pick("rare", "rare", "rare", "")})
			}
			program = append(program, read)
		}
	}
	return program
}

func (s *side) expectSame(off *side, uri, user string) {
	if got, want := s.play("GET", uri, user), off.play("GET", uri, user); got != want {
		s.t.Fatalf("%s as %s\nwith overlap:\n%s\nwithout:\n%s", uri, user, got, want)
	}
}

func TestAScriptSeesEachSurpriseThatItCausesOnAnyHook(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testbed.MariaDB)
	on, off := w.newSide("on", true), w.newSide("off", true)
	for _, read := range []string{"select", "prepared", "select-time", "get", "fetch"} {
		for _, surprise := range disturbances {
			name := "/" + read + "_" + surprise
			program := []step{{Op: read, Key: "10"}, {Op: read, Key: "12"}, {Op: surprise, Key: "13", When: "rare"}, {Op: read, Key: "13"}}
			on.install(name, program)
			off.install(name, program)
			for _, user := range []string{"alice", "alice", "alice rare"} {
				on.expectSame(off, name+"?id=10", user)
			}
		}
	}
	for hook, counts := range on.earlyCalls() {
		if counts.Wasted < int64(len(disturbances))/2 {
			t.Errorf("%s had few answers to drop: %+v", hook, counts)
		}
	}
}

func TestRandomScriptsSeeTheSameWithOverlapOnAndOff(t *testing.T) {
	for seed, flavor := range testbed.MySQLFlavors {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, flavor)
			on, off := w.newSide("on", true), w.newSide("off", true)
			random := rand.New(rand.NewPCG(uint64(seed), 6))
			for number := range 20 {
				name, program := fmt.Sprintf("/page%c", 'a'+number), randomProgram(random)
				on.install(name, program)
				off.install(name, program)
				for run := range 8 {
					uri, user := fmt.Sprint(name, "?id=", 10+random.IntN(8)), "alice"
					if run > 2 && random.IntN(3) == 0 {
						user = "bob"
					}
					// The surprise is not in the URL, where the proxy could see it coming.
					if run > 3 && random.IntN(2) == 0 {
						user += " rare"
					}
					if number%3 == 0 {
						uri += "&persistent"
					}
					on.expectSame(off, uri, user)
				}
			}
			sideEffects := func(side string) []string {
				return slices.DeleteFunc(w.asked(side), func(request string) bool { return strings.HasPrefix(request, "/read/") })
			}
			if got, want := sideEffects("on"), sideEffects("off"); !slices.Equal(got, want) {
				t.Errorf("outside the declared prefix, the origin got\n%q\nand not\n%q", got, want)
			}
			for hook, counts := range on.earlyCalls() {
				if t.Logf("%s: %+v", hook, counts); counts.Claimed < 10 || counts.Wasted == 0 {
					t.Errorf("%s was hardly put to the test: %+v", hook, counts)
				}
			}
		})
	}
}
