package sqltext

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	tidb "github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	tidbmysql "github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver"
)

// grammar makes statements in which state hides in every position, and look-alikes hide in quotes and comments.
// The first choice of each rule ends the recursion, and a space stands for any gap.
var grammar = map[string][]string{
	"text": {"<statement>", "<statement>", "<statement> ; <statement>"},
	"statement": {
		"<query>", "<query> FOR UPDATE", "DO <expr>", "INSERT INTO <table> (a, b) VALUES (<expr> , <expr>)",
		"REPLACE <table> (a) <query>", "INSERT <table> SET a = <expr> ON DUPLICATE KEY UPDATE b = <expr> , c = <expr>",
		"UPDATE <from> SET a = <expr> , b = <expr>", "DELETE FROM <table> WHERE <expr>", "CREATE TABLE <table> AS <query>",
		"WITH w (a) AS (<query>) DELETE FROM <table>",
	},
	"query": {
		"SELECT <expr>", "SELECT <expr> , <expr> AS x FROM <from>", "SELECT * FROM <from> WHERE <expr> ORDER BY <expr> , a LIMIT 1",
		"SELECT a FROM <from> UNION SELECT <expr> FROM <from>", "SELECT DISTINCT <expr> FROM <from> GROUP BY a , <expr>",
	},
	"from": {
		"<table>", "<table> x , <from>", "<table> JOIN <table> ON <expr> , <from>", "(<from>)", "(<query>) AS y , <from>",
		"<table> USE INDEX (i , j) LEFT JOIN <table> USING (a) , <table>", "<table> STRAIGHT_JOIN <from>",
	},
	"table": {"t", "u", "d.v", "`d` . `w`", "`a``b`", "d.select", "status", "2fa"},
	"expr": {
		"<atom>", "<atom>", "<atom>", "<state>", "<expr> + <expr>", "CONCAT (<expr> , <expr>)", "(<query>)", "NOT (<expr>)",
		"a IN (<expr> , <expr>)", "CASE WHEN <expr> THEN <expr> END", "CAST(<expr> AS CHAR(9))", "REPLACE(<expr> , a , a)",
		"SUBSTRING(<expr> FROM <expr> FOR <expr>)", "a + INTERVAL <expr> DAY", "1 /*! + <atom> */", "1 /*!40101 + <state> */",
	},
	"atom":  {"1", "a", "t.a", "1.5e3", "x'1F'", "'<bait>'", `"<bait>"`, "`<bait>`", "'<bait><bait>'", "'a' '<bait>'"},
	"state": {"@a", "(@a := 1)", "@`a`", "stored (1)", "d.abs (1)", "GET_LOCK ('a' , 0)", "LAST_INSERT_ID ( )", "FOUND_ROWS()", "@@identity"},
	"bait":  {"a", "@a", "stored()", `\`, `\\`, `\'`, `\"`, "''", `""`, "``", "/*", "*/", "#", ";", ",@a,", "'", `"`},
}

var gaps = []string{" ", " ", " ", " ", "\n", "\t", "/**/", " /* ' @a */ ", " # \" stored()\n", " -- ` ;\n"}

func generate(r *rand.Rand, rule string, depth int) string {
	choices := grammar[rule]
	rest := choices[0]
	if depth < 6 || rule == "atom" || rule == "bait" || rule == "table" {
		rest = choices[r.IntN(len(choices))]
	}
	var out strings.Builder
	for rest != "" {
		switch rest[0] {
		case '<':
			rule, rest, _ = strings.Cut(rest[1:], ">")
			out.WriteString(generate(r, rule, depth+1))
		case ' ':
			// Comments inside a versioned one are read differently by each server and by the oracle.
			if strings.Contains(out.String(), "/*!") {
				out.WriteByte(' ')
			} else {
				out.WriteString(gaps[r.IntN(len(gaps))])
			}
			rest = rest[1:]
		default:
			out.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	return out.String()
}

// findings is what a syntax tree holds.
type findings struct {
	pins   Pin
	uses   Use
	writes bool
	tables []string
}

func (f *findings) Enter(n ast.Node) (ast.Node, bool) {
	switch n := n.(type) {
	case *ast.InsertStmt, *ast.UpdateStmt, *ast.DeleteStmt:
		f.writes = true
	case *ast.TableName:
		f.tables = append(f.tables, strings.TrimPrefix(n.Schema.O+"."+n.Name.O, "."))
	case *ast.VariableExpr:
		if n.IsSystem {
			f.uses |= UsesInsertID
		} else {
			f.pins |= PinUserVariable
		}
	case *ast.FuncCallExpr:
		f.uses |= map[string]Use{"last_insert_id": UsesInsertID, "found_rows": UsesFoundRows}[n.FnName.L]
		f.pins |= map[string]Pin{"stored": PinFunction, "abs": PinFunction, "get_lock": PinNamedLock}[n.FnName.L]
	}
	return n, false
}

func (f *findings) Leave(n ast.Node) (ast.Node, bool) { return n, true }

func TestAFullParserFindsTheSameStateAndNoOtherTables(t *testing.T) {
	const rounds = 4000
	r, oracle, parsed := rand.New(rand.NewPCG(1, 2)), tidb.New(), 0
	for round := range rounds {
		mode := []string{"", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES"}[round%3]
		oracle.SetSQLMode(tidbmysql.Str2SQLMode[mode])
		text, d := generate(r, "text", 0), mysql84.WithMode(mode)
		trees, _, err := oracle.ParseSQL(text)
		// The oracle takes a backslash in a double-quoted name for an escape. The servers do not.
		if err != nil || d.ANSIQuotes && strings.Contains(text, `\`) || leavesCommentOpen(text, d) {
			continue
		}
		parsed++
		var want findings
		for _, tree := range trees {
			tree.Accept(&want)
		}
		if want.pins&PinFunction != 0 {
			want.uses = usesAll
		}
		s, tables := parse(text, d), tablesOf(text, d)
		missed := slices.DeleteFunc(want.tables, func(name string) bool { return slices.Contains(tables, name) })
		if s.Pins != want.pins || s.Uses != want.uses || (s.Kind&Write != 0) != want.writes ||
			(s.Kind&Multi != 0) != (len(trees) > 1) || len(missed) > 0 {
			t.Fatalf("sql_mode %q: %q\ngot %+v\nwant %+v, missed tables %q", mode, text, s, want, missed)
		}
	}
	if parsed < rounds/2 {
		t.Errorf("the oracle accepted only %d of %d statements", parsed, rounds)
	}
}

// leavesCommentOpen finds a versioned comment that never closes, which only the oracle accepts.
func leavesCommentOpen(text string, d Dialect) bool {
	lexer := NewLexer([]byte(text), d)
	for lexer.Next().Kind != None {
		continue
	}
	return lexer.versioned
}
