package scenario

import (
	"fmt"
	"time"

	"github.com/hookproxy/hookproxy/bench/rig"
)

// Many FPM workers at once, with MariaDB away.
func init() {
	All["workers-orm"] = ormThroughput
	All["workers-256"] = sleepingWorkers
}

func ormThroughput(r *rig.Run) {
	_, u := database(r, sameCenter)
	page := ormPage(r)
	page.FPM.Workers = 64
	// A turn is long enough that the proofs which expire between turns do not weigh on it.
	figure := r.Traffic(page, 1500*time.Millisecond, r.Direct(u), r.Persistent(u), r.ProxySQL(u), r.Hookproxy(u),
		r.Hookproxy(u, "pool_size = 32").Named("hookproxy, pool_size 32")).
		Figure("orm pages from 64 workers, MariaDB 1 ms away", rig.Rate)
	figure.Speedup(rig.Hookproxy, figure.Best(rig.Direct, rig.Persistent, rig.ProxySQL)).AtLeast(1.35)
}

// sleepingWorkers starts cold, with all workers at once. A page that fails, fails the scenario.
func sleepingWorkers(r *rig.Run) {
	const workers, pagesEach = 256, 5
	db, u := database(r, sameCenter)
	r.Check(db.Exec("CREATE TABLE app.visits (id INT AUTO_INCREMENT PRIMARY KEY, user INT)"))
	page := rig.Page{FPM: pool(r), Next: func() (string, string) {
		id := randomID()
		return fmt.Sprint("/sleeper.php?id=", id), fmt.Sprintf("%s\n%d\n", userValue(id), id)
	}}
	page.FPM.Workers = workers

	opened := r.Figure("256 workers that sleep between calls: all that were opened", rig.Connections)
	for _, c := range []*rig.Contender{r.Direct(u), r.Hookproxy(u, "pool_size = 16")} {
		request := r.Serve(page, c)
		r.Together(workers, func(int) {
			for range pagesEach {
				request()
			}
		})
		opened.Add(c.Name, float64(c.Away.Connections().Total))
	}
	opened.Of(rig.Hookproxy).AtMost(24)
}
