package mysql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hookproxy/hookproxy/hooks/mysql/sqltext"
)

// grants are the rights of an account that the proxy must know.
type grants struct {
	killsAny bool    // it may kill the sessions of other users
	triggers []scope // where the catalog shows it triggers
	revoked  []scope // exceptions from global rights
}

// scope is the db.table of a grant.
type scope struct {
	schema *regexp.Regexp // nil for all
	table  string         // empty for all
}

func (s scope) covers(schema, table string) bool {
	return (s.schema == nil || s.schema.MatchString(schema)) && (s.table == "" || s.table == table)
}

// seesTriggers reports whether information_schema.TRIGGERS is complete for the table.
func (g *grants) seesTriggers(schema, table string) bool {
	covers := func(s scope) bool { return s.covers(schema, table) }
	return slices.ContainsFunc(g.triggers, covers) && !slices.ContainsFunc(g.revoked, covers)
}

// add reads a line of SHOW GRANTS. What it does not understand grants nothing.
func (g *grants) add(line []byte, d sqltext.Dialect) {
	d = d.WithMode("ANSI_QUOTES") // names come in either kind of quotes
	lexer := sqltext.NewLexer(line, d)
	verb := lexer.Next()
	var rights []string
	for t := lexer.Next(); t.Kind != sqltext.None && !t.Is(line, "ON"); t = lexer.Next() {
		if t.Kind == sqltext.Word {
			rights = append(rights, string(t.In(line)))
		}
	}
	has := func(names ...string) bool {
		return slices.ContainsFunc(rights, func(right string) bool { return right == "ALL" || slices.Contains(names, right) })
	}
	schema, dot, table := lexer.Next(), lexer.Next(), lexer.Next()
	if string(dot.In(line)) != "." {
		return // a role, a routine or a proxy
	}
	var on scope
	if table.Kind != sqltext.Symbol {
		on.table = string(table.AppendValue(nil, line, d))
	}
	if schema.Kind != sqltext.Symbol {
		on.schema = schemaPattern(string(schema.AppendValue(nil, line, d)), on.table == "")
	}
	switch {
	case !verb.Is(line, "GRANT"):
		g.revoked = append(g.revoked, on)
	case has("TRIGGER"):
		g.triggers = append(g.triggers, on)
	}
	if verb.Is(line, "GRANT") && on.schema == nil && has("SUPER", "CONNECTION", "CONNECTION_ADMIN") {
		g.killsAny = true
	}
}

// schemaPattern compiles the schema of a grant, in which % and _ are wildcards unless it is for one table.
func schemaPattern(name string, wildcards bool) *regexp.Regexp {
	pattern := regexp.QuoteMeta(strings.ToValidUTF8(name, "?"))
	if wildcards {
		pattern = strings.NewReplacer(`\\%`, `%`, `\\_`, `_`, `%`, `.*`, `_`, `.`).Replace(pattern)
	}
	return regexp.MustCompile(`^(?s)` + pattern + `$`)
}
