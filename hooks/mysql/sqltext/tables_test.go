package sqltext

import (
	"strings"
	"testing"
)

var tableLists = map[string]string{
	"SELECT a, b FROM t x, d.u AS y JOIN `v` ON f(c, e), w WHERE g IN (h, i) ORDER BY j, k": "t d.u v w",
	"SELECT (SELECT a, b FROM t), c FROM (SELECT d, e FROM u) x, ((v, w), z)":               "t u v w z",
	"SELECT 1 FROM t USE INDEX FOR ORDER BY (i), u STRAIGHT_JOIN v FOR UPDATE":              "t u v",
	"SELECT 1 FROM { OJ t LEFT JOIN u ON 1 } UNION TABLE v":                                 "t u v",
	"INSERT IGNORE t (a, b) VALUES (c, d), (e, f) ON DUPLICATE KEY UPDATE g = 1, h = 2":     "t",
	"UPDATE LOW_PRIORITY t, d . `u` SET a = 1, b = (SELECT c FROM v)":                       "t d.u v",
	"DELETE QUICK FROM t USING t, d.order":                                                  "t t d.order",
	"LOAD DATA INFILE 'f' REPLACE INTO TABLE t (a, b)":                                      "t",
	"BEGIN DECLARE a, b INT; REPLACE t SET a = 1; DELETE FROM u; DO c, d; END":              "t u",
}

func tablesOf(text string, d Dialect) (names []string) {
	for schema, name := range Tables([]byte(text), d) {
		full := append(schema.AppendValue(nil, []byte(text), d), '.')
		names = append(names, strings.TrimPrefix(string(name.AppendValue(full, []byte(text), d)), "."))
	}
	return names
}

func TestTablesAreFoundInEveryPositionAndColumnsAreNot(t *testing.T) {
	for text, want := range tableLists {
		if got := strings.Join(tablesOf(text, maria), " "); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
	deep := "SELECT 1 FROM " + strings.Repeat("(", 100) + "t, u" + strings.Repeat(")", 100) + ", v"
	if got := strings.Join(tablesOf(deep, maria), " "); got != "t u v" {
		t.Errorf("deeply nested: %s", got)
	}
}
