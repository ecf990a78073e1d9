package sqltext

import (
	"maps"
	"slices"
	"testing"
)

// corpus returns every statement of the tables in this package's tests.
func corpus() []string {
	all := slices.Concat(slices.Collect(maps.Values(harmless))...)
	all = slices.Concat(all, slices.Concat(slices.Collect(maps.Values(pinning))...))
	all = slices.AppendSeq(slices.AppendSeq(all, maps.Keys(details)), maps.Keys(tableLists))
	slices.Sort(all)
	return all
}

func FuzzAnyTextGivesOffsetsInsideIt(f *testing.F) {
	for i, text := range corpus() {
		f.Add([]byte(text), byte(i))
	}
	f.Fuzz(func(t *testing.T, text []byte, mode byte) {
		d := Dialect{Version: 101100, MariaDB: mode&1 != 0, ANSIQuotes: mode&2 != 0, NoBackslashEscapes: mode&4 != 0,
			Charset: Charset(mode>>3) % UnknownCharset}
		text = slices.Clip(text) // so that an offset past the end panics
		lexer, end, broken := NewLexer(text, d), 0, false
		for token := lexer.Next(); token.Kind != None; token = lexer.Next() {
			if token.Start < end || token.End <= token.Start {
				t.Fatalf("token %+v follows offset %d", token, end)
			}
			end, broken = token.End, token.Kind == Broken
			token.AppendValue(nil, text, d)
		}
		var s Statement
		s.Parse(text, d)
		describe(string(text), &s)
		if s.Kind == 0 || broken && s.Pins&PinUnknown == 0 || s.Pure && s.Pins != 0 {
			t.Fatalf("%+v", s)
		}
		s.ParseBody(text, d)
		tablesOf(string(text), d)
		ParseDirective(text)
		AppendRedacted(nil, text, d)
	})
}

func TestReadingAStatementAllocatesNothing(t *testing.T) {
	var s Statement
	buffer := make([]byte, 0, 1024)
	for _, statement := range corpus() {
		text := []byte(statement)
		allocations := testing.AllocsPerRun(2, func() {
			s.Parse(text, maria.WithMode("STRICT_ALL_TABLES,ANSI_QUOTES").WithCharset("utf8mb4"))
			s.ParseBody(text, maria)
			for _, name := range Tables(text, maria) {
				name.AppendValue(buffer, text, maria)
			}
			for literal := range Literals(text, maria) {
				literal.AppendValue(buffer, text, maria)
			}
			ParseDirective(text)
			AppendRedacted(buffer, text, maria)
		})
		if allocations != 0 {
			t.Errorf("%q: %v allocations", text, allocations)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for name, text := range map[string][]byte{
		"point": []byte("SELECT c FROM sbtest1 WHERE id=4711"),
		"join": []byte(`SELECT DISTINCT t.term_id, tr.object_id FROM wp_terms AS t INNER JOIN wp_term_taxonomy AS tt
			ON t.term_id = tt.term_id WHERE tt.taxonomy IN ('category', 'post_tag') AND tr.object_id IN (4) ORDER BY t.name ASC`),
		"bulk": append([]byte("INSERT INTO t VALUES (0, '')"), slices.Repeat([]byte(`,(12345,'some text, and it\'s quoted')`), 1000)...),
	} {
		b.Run(name, func(b *testing.B) {
			var s Statement
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				s.Parse(text, maria)
			}
		})
	}
}
