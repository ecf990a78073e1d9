package overlap

import (
	"fmt"
	"time"
)

// expectKillsEndALeadingRead stops the first read of a learned page while it waits for a lock.
// A read that was killed is not run again; one that lost its connection is.
func (s *side) expectKillsEndALeadingRead() {
	const others = `"15","2020-01-01 12:00:00"]`
	for way, want := range map[string]string{"upstream": `[[1317,"1317"],` + others, "proxy": `[[1317,"1317"],` + others, "connection": `["15",` + others} {
		page := "/stoppable?id=15&slug=a&" + way + "=1"
		for range 3 {
			s.run("pages.php", "GET", page, "alice")
		}
		locker, err := s.db.Root.Conn(s.t.Context())
		s.Check(err)
		_, err = locker.ExecContext(s.t.Context(), "LOCK TABLES app_on.items WRITE")
		s.Check(err)
		body := make(chan string, 1)
		go func() {
			defer close(body)
			body <- s.run("pages.php", "GET", page, "alice")
		}()
		waiting := func() (thread int) {
			_ = locker.QueryRowContext(s.t.Context(), "SELECT id FROM information_schema.processlist WHERE info LIKE 'SELECT id FROM items%' AND state LIKE '%lock'").Scan(&thread)
			return thread
		}
		s.until("the read waits", func() bool { return waiting() != 0 })
		thread := waiting()
		switch way {
		case "proxy":
			s.run("pages.php", "GET", "/kill?id=1&slug=a", "alice")
		case "upstream":
			_, err = locker.ExecContext(s.t.Context(), fmt.Sprint("KILL QUERY ", thread))
		default:
			_, err = locker.ExecContext(s.t.Context(), fmt.Sprint("KILL ", thread))
		}
		s.Check(err)
		s.until("the read ends", func() bool { return waiting() != thread })
		_, err = locker.ExecContext(s.t.Context(), "UNLOCK TABLES")
		s.Check(err)
		s.Check(locker.Close())
		if got := <-body; got != want {
			s.t.Errorf("after a KILL (%s), the page gave %s, want %s", way, got, want)
		}
	}
}

func (s *side) until(what string, done func() bool) {
	for deadline := time.Now().Add(10 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("timed out before " + what)
		}
	}
}
