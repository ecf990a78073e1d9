package wire

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	proto "github.com/go-mysql-org/go-mysql/mysql"
)

var (
	greeting = Greeting{
		Version: "5.5.5-10.11.6-MariaDB", ConnectionID: 7, Scramble: [20]byte([]byte("abcdefghijklmnopqrst")),
		Capabilities: protocol41 | proto.CLIENT_PLUGIN_AUTH, Collation: 45, Status: 2, Plugin: proto.AUTH_NATIVE_PASSWORD,
	}
	login = Login{
		Capabilities: protocol41 | proto.CLIENT_PLUGIN_AUTH | proto.CLIENT_CONNECT_WITH_DB,
		Collation:    45, User: "app", Auth: []byte("0123456789"), Schema: "shop", Plugin: proto.AUTH_CACHING_SHA2_PASSWORD,
	}
	column = []byte("\x03def\x00\x00\x00\x01a\x00\x0c\x3f\x00\x15\x00\x00\x00\x08\xa1\x00\x00\x00\x00")
)

func same[T any](t *testing.T, want T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestPacketsSurviveARoundTrip(t *testing.T) {
	same(t, greeting)(ParseGreeting(greeting.Append(nil)))
	same(t, login)(ParseLogin(login.Append(nil), ^uint32(0)))
	same(t, login)(ParseChangeUser(login.AppendChangeUser(nil)[1:], login.Capabilities))
	for _, n := range []uint64{0, 250, 251, 1<<16 - 1, 1 << 16, 1<<24 - 1, 1 << 24, 1<<64 - 1} {
		ok := OK{Affected: n, InsertID: n, Status: 3, Warnings: 4, Info: []byte("Rows matched: 1")}
		same(t, ok)(ParseOK(ok.Append(nil)))
	}
	eof := OK{Status: 3, Warnings: 4}
	same(t, eof)(ParseEOF(eof.AppendEOF(nil)))
	for _, e := range []*Error{{1045, "28000", "denied"}, {1040, "", "Too many connections"}} {
		same(t, error(e))(ParseError(e.Append(nil)), nil)
	}
	prepared := Prepared{ID: 1, Columns: 2, Params: 3, Warnings: 4}
	same(t, prepared)(ParsePrepared(prepared.Append(nil)))
}

func TestCutGreetingsAreRefused(t *testing.T) {
	p := greeting.Append(nil)
	for n := range len(p) - len(greeting.Plugin) - 1 {
		if _, err := ParseGreeting(p[:n]); !errors.Is(err, ErrMalformed) {
			t.Errorf("%d bytes: %v", n, err)
		}
	}
}

func TestSessionTrackingIsHiddenFromClients(t *testing.T) {
	ok, err := ParseOK([]byte("\x00\x00\x00\x02\x40\x00\x00\x00\x03\x02\x011"))
	if ok.Status&StatusStateChanged == 0 {
		t.Error("the change was not seen")
	}
	same(t, []byte("\x00\x00\x00\x02\x00\x00\x00"))(ok.Append(nil), err)
}

func TestATransactionIsNoChangeToTheSession(t *testing.T) {
	same(t, OK{Status: 3, Info: []byte{}})(ParseOK([]byte("\x00\x00\x00\x03\x40\x00\x00\x00\x0b\x05\x09\x08T_______")))
}

func TestRenumberStopsAtTheEndOfRows(t *testing.T) {
	const rows = "\x02\x00\x00\x09\x01a\x01\x00\x00\x0a\xfb"
	for tail, ended := range map[string]bool{
		"": false, "\x05\x00\x00\x0b\xfe": true, "\x09\x00\x00\x0b\xff": true,
		"\x05\x00\x00\x0b\x04ab": false, "\xff\xff\xff\x0b\xfe": false,
	} {
		b := []byte(rows + tail)
		same(t, Run{Size: len(rows), Packets: 2, Ended: ended})(Renumber(b, 9, 255), nil)
		if b[3] != 255 || b[9] != 0 {
			t.Errorf("numbered %d and %d", b[3], b[9])
		}
	}
}

func TestParametersConvertToTextAndBack(t *testing.T) {
	p := []byte("\x00\x01\x00\x00\x00\x04\x01\x02\x00\xfd\x00\x08\x00\xfe\xff\x02hi")
	e, err := ParseExecute(p, 3)
	same(t, p)(append(e.AppendHead(nil), e.Values...), err)
	params, err := e.Params(nil)
	var encoded []byte
	for i, want := range []string{"-2", "hi", ""} {
		text, ok := params[i].Text()
		if string(text) != want || ok != (want != "") || ok && !params[i].SetText(text) {
			t.Errorf("parameter %d is %q, %v", i, text, ok)
		}
		encoded = params[i].Append(encoded)
	}
	same(t, e.Values)(encoded, err)
	if params[0].SetText([]byte("40000")) {
		t.Error("40000 fits a signed short")
	}
}

func FuzzPackets(f *testing.F) {
	for _, seed := range [][]byte{greeting.Append(nil), login.Append(nil), column, (&OK{Info: []byte("x")}).Append(nil)} {
		f.Add(seed, uint8(2))
	}
	f.Fuzz(func(t *testing.T, p []byte, n uint8) {
		if g, err := ParseGreeting(p); err == nil {
			same(t, g)(ParseGreeting(g.Append(nil)))
		}
		if ok, err := ParseOK(p); err == nil {
			if again, _ := ParseOK(ok.Append(nil)); again.Affected != ok.Affected || !bytes.Equal(again.Info, ok.Info) {
				t.Errorf("%+v became %+v", ok, again)
			}
		}
		if c, err := ParseColumn(p); err == nil {
			same(t, c)(ParseColumn(c.Append(nil)))
			_, _ = ParseBinaryRow(nil, p, []Column{c, c})
		}
		if e, err := ParseExecute(p, int(n)); err == nil {
			params, _ := e.Params(nil)
			for _, v := range params {
				if text, ok := v.Text(); ok && !v.SetText(text) {
					t.Errorf("%+v does not take its own text", v)
				}
			}
		}
		_, _ = ParseLogin(p, ^uint32(0))
		_, _ = ParseChangeUser(p, ^uint32(0))
		_, _, _ = ParseAuthSwitch(p)
		_, _ = ParseEOF(p)
		_ = ParseError(p)
		_, _ = ParsePrepared(p)
		_, _ = ParseColumnCount(p)
		_, _ = ParseTextRow(nil, p)
		run, rest := Renumber(p, int(n), 1), p
		for range run.Packets {
			_, rest, _ = Cut(rest)
		}
		same(t, len(p)-run.Size)(len(rest), nil)
	})
}
