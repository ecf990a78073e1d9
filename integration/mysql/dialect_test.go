package mysql_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
	"github.com/hookproxy/hookproxy/integration/testbed"
)

// The classifier's claims about the servers are checked here, against the servers.
func TestTheClassifierReadsAsTheServerDoes(t *testing.T) {
	onEachServer(t, func(t *testing.T, flavor testbed.MySQLFlavor) {
		tb := testbed.For(t)
		db := tb.MySQL(flavor)
		tb.Check(db.Exec("USE app"))
		var version string
		tb.Check(db.Root.QueryRow("SELECT VERSION()").Scan(&version))
		d := sqltext.NewDialect(version)
		t.Run("no stored function hides behind a known word", func(t *testing.T) { checkWords(t, db.Root, d) })
		t.Run("no assignment hides behind quotes or comments", func(t *testing.T) { checkHiding(t, db.Root, d) })
	})
}

func errorCode(err error) uint16 {
	if refusal := (*mysql.MySQLError)(nil); errors.As(err, &refusal) {
		return refusal.Number
	}
	return 0
}

// checkWords calls every word of the classifier's tables in every shape. Where the classifier sees no stored
// function, the server must not look for one; and what it takes for no table must not be able to name one.
func checkWords(t *testing.T, db *sql.DB, d sqltext.Dialect) {
	const tables = "../../hooks/mysql/sqltext/"
	words := regexp.MustCompile(`\b[a-z][a-z0-9_]+\b`).FindAllString(readFile(t, tables+"functions.go")+readFile(t, tables+"keywords.go"), -1)
	slices.Sort(words)
	const noSuchFunction, nameCollision, noSuchTable = 1305, 1630, 1146
	var s sqltext.Statement
	known := 0
	for _, word := range slices.Compact(words) {
		for _, shape := range []string{"()", "(1)", "(1,1)", "(1,1,1)", " (1)", " ()"} {
			text := "SELECT 1 FROM DUAL WHERE 0 AND " + word + shape
			if s.Parse([]byte(text), d); s.Pins&sqltext.PinFunction != 0 {
				continue
			}
			known++
			if _, err := db.Exec(text); errorCode(err) == noSuchFunction || errorCode(err) == nameCollision {
				t.Errorf("%s%s: %v", word, shape, err)
			}
		}
		text, found := "SELECT 1 FROM "+word, false
		for range sqltext.Tables([]byte(text), d) {
			found = true
		}
		if _, err := db.Exec(text); !found && errorCode(err) == noSuchTable {
			t.Errorf("%s can name a table", word)
		}
	}
	if known < 1000 {
		t.Errorf("only %d calls were tried", known)
	}
}

var (
	openings = []string{"'", `"`, "`", "/*", "/*!", "/*M!", "/*+", "/*!40101", "/*!80000", "/*!99999", "/*M!100100", "/*!100100 ", "/*!999999", "#", "-- ", "--"}
	fillings = []string{`\`, `\\`, "'", `"`, "`", "/*", "*/", "\n", "\r", " ", "a", "\xbf", "\x95", "\xb3", "\xa0", "\x81\x30", "\xe4"}
	closings = []string{"'", `"`, "`", "*/", "*/ */", "\n"}
)

// checkHiding puts an assignment among random quotes and comments. Where the server accepts the text, the classifier
// must see the assignment if it ran, and unless it is in doubt, only then.
func checkHiding(t *testing.T, db *sql.DB, d sqltext.Dialect) {
	r := rand.New(rand.NewPCG(3, 4))
	pick := func(list []string) string { return list[r.IntN(len(list))] }
	var s sqltext.Statement
	counts := map[bool]int{}
	for _, charset := range []string{"utf8mb4", "latin1", "gbk", "gb18030", "sjis", "cp932", "big5", "euckr"} {
		for _, mode := range []string{"", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES"} {
			if _, err := db.Exec(fmt.Sprintf("SET NAMES %s, sql_mode = '%s', @v = 0", charset, mode)); err != nil && charset == "gb18030" {
				continue // only MySQL has it
			}
			for n := 1; n <= 400; n++ {
				opening, closing := pick(openings), pick(closings)
				if len(opening) == 1 && opening != "#" {
					closing = opening
				}
				text := "SELECT 1 " + opening + pick(fillings) + pick(fillings) + pick([]string{closing, ""}) +
					fmt.Sprintf(", @v := %d ", n) + pick([]string{"", "# ", "/* "}) + pick([]string{closing, ""})
				if _, err := db.Exec(text); err != nil {
					continue
				}
				var ran bool
				if err := db.QueryRow(fmt.Sprint("SELECT @v = ", n)).Scan(&ran); err != nil {
					t.Fatal(err)
				}
				counts[ran]++
				s.Parse([]byte(text), d.WithMode(mode).WithCharset(charset))
				if s.Pins&sqltext.PinUnknown == 0 && (s.Pins&sqltext.PinUserVariable != 0) != ran {
					t.Errorf("%s, %q: %q: ran %v, pins %q", charset, mode, text, ran, s.Pins)
				}
			}
		}
	}
	if counts[true] < 300 || counts[false] < 300 {
		t.Errorf("too few texts were accepted: %v", counts)
	}
}
