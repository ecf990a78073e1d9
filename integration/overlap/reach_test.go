package overlap

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/hookproxy/hookproxy/integration/testbed"
)

// ordinaryPages are those of testdata/pages.php whose last two reads can go early.
var ordinaryPages = strings.Fields(`emulated native persistent reused reconnecting reconnecting-native reconnecting-init reconnecting-mysqli
	mysqli mysqli-persistent double slug uuid empty-password decimal
	prefixed pconnect redis-reconnecting redis-reply redis-session
	curl streams api-key query-key ajax http-uuid http-uuid-path http-reply http-search http-code`)

func TestOrdinaryPagesThatTakeTurnsOverlapByTheirFourthRun(t *testing.T) {
	t.Parallel()
	s := newWorld(t, testbed.MariaDB).newSide("on", true)
	claimed := func() (sum int64) {
		for _, counts := range s.earlyCalls() {
			sum += counts.Claimed
		}
		return sum
	}
	var before int64
	for run, slug := range []string{"red-fox", "blue-whale", "owl", "grey-old-wolf"} {
		sum := sha256.Sum256([]byte(slug))
		query := fmt.Sprintf("?id=%d&slug=%s&uuid=%x-%x-%x&q=%s", 12+run, slug, sum[:4], sum[4:6], sum[6:12], strings.ReplaceAll(slug, "-", "+"))
		before = claimed()
		for _, page := range ordinaryPages {
			body := s.run("pages.php", "GET", "/"+page+query, "alice")
			if run == 3 {
				after := claimed()
				if after-before != 2 {
					t.Errorf("%s claimed %d early answers, and gave %s", page, after-before, body)
				}
				before = after
			}
		}
	}
}
