package sqltext

import (
	"strings"
	"testing"
)

var (
	maria   = NewDialect("5.5.5-10.11.14-MariaDB-0+deb12u2")
	mysql84 = NewDialect("8.4.3")
)

func TestADialectComesFromTheServersOwnSpellings(t *testing.T) {
	for _, c := range []struct{ got, want Dialect }{
		{maria, Dialect{Version: 101114, MariaDB: true}},
		{NewDialect("11.4.2-MariaDB-log"), Dialect{Version: 110402, MariaDB: true}},
		{NewDialect("8.0.36-28"), Dialect{Version: 80036}},
		{NewDialect("5.7"), Dialect{Version: 50700}},
		{NewDialect("nonsense"), Dialect{}},
		{Dialect{}.WithMode("ANSI_QUOTES,NO_BACKSLASH_ESCAPES"), Dialect{ANSIQuotes: true, NoBackslashEscapes: true}},
		{Dialect{}.WithMode("ANSI_QUOTES").WithMode("STRICT_ALL_TABLES"), Dialect{}},
		{Dialect{MariaDB: true}.WithMode("ORACLE"), Dialect{MariaDB: true, Foreign: true}},
		{Dialect{}.WithCharset("cp932"), Dialect{Charset: SJIS}},
		{Dialect{}.WithCharset("swe7"), Dialect{Charset: UnknownCharset}},
	} {
		if c.got != c.want {
			t.Errorf("got %+v, want %+v", c.got, c.want)
		}
	}
}

func TestTextSplitsIntoTheServersTokens(t *testing.T) {
	gbk, sjis, big5 := maria.WithCharset("gbk"), maria.WithCharset("sjis"), maria.WithCharset("big5")
	for _, c := range []struct {
		d          Dialect
		text, want string // want has the tokens between bars, and ! before a broken one
	}{
		{maria, `a'b''c'"d\"e"`, `a|'b''c'|"d\"e"`},
		{maria, `'\\' '\\\'' ''`, `'\\'|'\\\''|''`},
		{maria, "`a``b\\` c", "`a``b\\`|c"},
		{maria.WithMode("NO_BACKSLASH_ESCAPES"), `'a\' b`, `'a\'|b`},
		{maria.WithMode("ANSI_QUOTES"), `"a\" b`, `"a\"|b`},
		{maria, `'a\' b`, `!'a\' b`},
		{gbk, "'\xbf\\' b", "'\xbf\\'|b"},
		{gbk, "'\\\xbf\\'' b", "'\\\xbf\\''|b"},
		{gbk, "'\xbf' b", "'\xbf'|b"},
		{gbk, "`\x81`` b", "`\x81``|b"},
		{sjis, "'\x95\\' '\xb1\\''", "'\x95\\'|'\xb1\\''"},
		{big5, "'\xb3\\' '\x95\\''", "'\xb3\\'|'\x95\\''"},
		{maria.WithCharset("latin1"), "'\xbf\\'' b", "'\xbf\\''|b"},
		{maria, "a#b\nc-- d\ne--f--\tg\nh--", "a|c|e|-|-|f|h"},
		{maria, "a/* ' */b/*/ */c/* /* */d", "a|b|c|d"},
		{maria, "a /* b", "a|!/* b"},
		{maria, "a #\x00 b", "a|!\x00 b"},
		{maria, "/*! a*//*!40101b '*/' */ c */", "a|b|'*/'|c|*|/"},
		{maria, "/*!50700 a */ /*!100100 b */ /*!110000 c */ /*M!50700 d */ /*M! e */", "b|d|e"},
		{mysql84, "/*!50700 a */ /*!90000 b */ /*M! c */ /*!100100 d */ /*!800001e */", "a|1e"},
		{mysql84, "/*!99999 a /* b */ ' */ c /*!123 d */", "c|123|d"},
		{mysql84, "/*+ SET_VAR(a=1) */ b", "b"},
		{maria, "1 1.5from .5 1.e5x 1e+5x 1e 2fa 0x1F 0x1G 0b1 x'1F' B'1'", "1|1.5|from|.5|1.e5|x|1e+5|x|1e|2fa|0x1F|0x1G|0b1|x'1F'|B'1'"},
		{maria, "t.1e5 t.5", "t|.|1e5|t|.|5"},
		{maria, "@a.b$:=@'c d'+@`e`+@@session.f ?", "@a.b$|:|=|@'c d'|+|@`e`|+|@@|session|.|f|?"},
		{maria, `\Nfrom`, `\N|from`},
	} {
		var got []string
		lexer := NewLexer([]byte(c.text), c.d)
		for token := lexer.Next(); token.Kind != None; token = lexer.Next() {
			got = append(got, map[bool]string{true: "!"}[token.Kind == Broken]+c.text[token.Start:token.End])
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%q: got %q, want %q", c.text, strings.Join(got, "|"), c.want)
		}
	}
}

func TestATokensValueHasNoQuotesOrEscapes(t *testing.T) {
	for _, c := range []struct {
		d          Dialect
		text, want string
	}{
		{maria, "name", "name"},
		{maria, "`a``b\\n`", "a`b\\n"},
		{maria, `'a''b\'\n\0\Z\q\%"'`, "a'b'\n\x00\x1aq\\%\""},
		{maria.WithMode("NO_BACKSLASH_ESCAPES"), `'a\n'`, `a\n`},
		{maria.WithCharset("gbk"), "'\xbf\\n'", "\xbf\\n"},
	} {
		text := []byte(c.text)
		lexer := NewLexer(text, c.d)
		if got := string(lexer.Next().AppendValue(nil, text, c.d)); got != c.want {
			t.Errorf("%q: got %q, want %q", c.text, got, c.want)
		}
	}
}

func TestRedactedTextShowsNoLiteralWhereverItIsCut(t *testing.T) {
	text := []byte("UPDATE /* zzz */ `t`\n SET a='zzz\\'zzz', b=\"zzz\", c=-777.7e7, d=0x777, e=x'77' # zzz\n /*! WHERE f=777 */")
	if got, want := string(AppendRedacted(nil, text, maria)), "UPDATE `t` SET a=?, b=?, c=-?, d=?, e=? WHERE f=?"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for n := range text {
		if got := AppendRedacted(nil, text[:n], maria); strings.ContainsAny(string(got), "z7") {
			t.Errorf("%q shows as %q", text[:n], got)
		}
	}
}

func TestLiteralsAndPlaceholdersAreFoundByOffset(t *testing.T) {
	text := []byte("SELECT t1.c2, '?', ? /* 3 ? */ FROM t1 WHERE a IN (4,-5.5) AND b = ?")
	var got []string
	for literal := range Literals(text, maria) {
		got = append(got, string(literal.In(text)))
	}
	if strings.Join(got, " ") != "'?' 4 5.5" {
		t.Errorf("literals: %q", got)
	}
	if index := PlaceholderIndex(text, maria, len(text)-1); index != 1 {
		t.Errorf("the last placeholder has index %d", index)
	}
}

func TestOnlyAWellFormedLeadingCommentIsADirective(t *testing.T) {
	for _, c := range []struct {
		text    string
		verb    Verb
		id, sql string
		wait    int
	}{
		{"/* hookproxy start a-B_1 */ SELECT 1", Start, "a-B_1", "SELECT 1", -1},
		{" /*hookproxy claim 7*/DO 1", Claim, "7", "DO 1", -1},
		{"/* hookproxy claim x wait 250 */", Claim, "x", "", 250},
		{"/* hookproxy claim x wait 0 */ y", Claim, "x", "y", 0},
		{text: "SELECT /* hookproxy start a */ 1"},
		{text: "/* hookproxying start a */"},
		{text: ""},
		{text: "/* hookproxy start */", verb: BadDirective},
		{text: "/* hookproxy begin a */", verb: BadDirective},
		{text: "/* hookproxy start a wait 1 */", verb: BadDirective},
		{text: "/* hookproxy claim a wait -1 */", verb: BadDirective},
		{text: "/* hookproxy claim a wait 99999999999999999999 */", verb: BadDirective},
		{text: "/* hookproxy start a'b */", verb: BadDirective},
		{text: "/* hookproxy start a", verb: BadDirective},
		{text: "/* hookproxy start " + strings.Repeat("a", 65) + " */", verb: BadDirective},
	} {
		if c.id == "" {
			c.sql, c.wait = c.text, -1
		}
		if d := ParseDirective([]byte(c.text)); d.Verb != c.verb || string(d.ID) != c.id || string(d.SQL) != c.sql || d.Wait != c.wait {
			t.Errorf("%q: got verb %d, id %q, wait %d, %q", c.text, d.Verb, d.ID, d.Wait, d.SQL)
		}
	}
}
