package overlap

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// ordinaryPages are those of testdata/pages.php whose last two reads can go early.
var ordinaryPages = strings.Fields(`emulated native persistent reused reconnecting reconnecting-native reconnecting-init reconnecting-mysqli
	mysqli mysqli-persistent double slug uuid empty-password decimal
	prefixed pconnect redis-reconnecting redis-reply redis-session
	curl streams route-unix route-curl api-key query-key ajax http-uuid http-uuid-path http-reply http-search http-code`)

func TestOrdinaryPagesOverlapKeepUsersApartAndCanBeKilled(t *testing.T) {
	t.Parallel()
	s := newWorld(t, testbed.MariaDB).newSide("on", true)
	s.expectOverlapByTheFourthRun()
	s.expectNoAnswerToCrossUsers()
	s.expectKillsEndALeadingRead()
}

func (s *side) expectOverlapByTheFourthRun() {
	claimed := func() (sum int64) {
		for _, counts := range s.earlyCalls() {
			sum += counts.Claimed
		}
		return sum
	}
	for run, slug := range []string{"red-fox", "blue-whale", "owl", "grey-old-wolf"} {
		sum := sha256.Sum256([]byte(slug))
		query := fmt.Sprintf("?id=%d&slug=%s&uuid=%x-%x-%x&q=%s", 12+run, slug, sum[:4], sum[4:6], sum[6:12], strings.ReplaceAll(slug, "-", "+"))
		before := claimed()
		for _, page := range ordinaryPages {
			s.run("pages.php", "GET", "/"+page+query, "alice")
		}
		if got, want := claimed()-before, int64(2*len(ordinaryPages)); run == 3 && got != want {
			patterns, _ := s.proxy.Run("patterns")
			s.t.Errorf("pages that took turns claimed %d early answers, want %d: %+v\n%s", got, want, s.earlyCalls(), patterns)
		}
	}
}

// expectNoAnswerToCrossUsers runs pages at once: one that logs in as two users, and one for each visitor.
func (s *side) expectNoAnswerToCrossUsers() {
	s.asked("")
	var visitors sync.WaitGroup
	for _, user := range []string{"alice", "bobby", "carol"} {
		visitors.Go(func() {
			for range 6 {
				if got := s.run("pages.php", "GET", "/two-users?id=12&slug=a", user); got != `[12,"denied"]` {
					s.t.Errorf("a page of two users gave %s", got)
				}
				if got := s.run("pages.php", "GET", "/visitor?id=12&slug=a", user); strings.Count(got, user) != 3 {
					s.t.Errorf("%s saw %s", user, got)
				}
			}
		})
	}
	visitors.Wait()
	for _, request := range s.asked("") {
		if path, user, _ := strings.Cut(request, " Bearer "); !strings.HasSuffix(path, user) {
			s.t.Errorf("the origin got %s", request)
		}
	}
}
