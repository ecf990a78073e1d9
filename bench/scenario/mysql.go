package scenario

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/hookproxy/hookproxy/bench/rig"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// The orm and cache pages read one record of each kind. Record 7 of "users" has the value "users-7".
var kinds = []string{"users", "profiles", "settings", "carts", "wallets"}

const records = 10_000

func randomID() int { return 1 + rand.IntN(records) }

// recordPage is a Page's Next for a script that prints every kind of record for one random id.
func recordPage(script string) func() (string, string) {
	return func() (uri, want string) {
		id := randomID()
		for _, kind := range kinds {
			want += fmt.Sprintf("%s-%d\n", kind, id)
		}
		return fmt.Sprintf("/%s?id=%d", script, id), want
	}
}

// database starts MariaDB with a table of records for each kind.
func database(r *rig.Run, distance time.Duration, flags ...string) (*testbed.MySQL, rig.Upstream) {
	db := r.MySQL(testbed.MariaDB, flags...)
	for _, kind := range kinds {
		r.Check(db.Exec(fmt.Sprintf(`USE app; CREATE TABLE %[1]s (id INT PRIMARY KEY, value VARCHAR(40) NOT NULL)
			SELECT seq AS id, CONCAT('%[1]s-', seq) AS value FROM seq_1_to_%[2]d`, kind, records)))
	}
	return db, rig.Upstream{Hook: "mysql", Addr: db.Addr, Distance: distance}
}

func ormPage(r *rig.Run) rig.Page { return rig.Page{FPM: pool(r), Next: recordPage("orm.php")} }
