package resp

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

var replies = []string{
	"+OK\r\n", "-ERR no\r\n", ":-12\r\n", "$0\r\n\r\n", "$-1\r\n", "*-1\r\n", "*0\r\n", "$4\r\n\r\n\r\n\r\n",
	"*2\r\n*1\r\n:1\r\n$1\r\na\r\n", "_\r\n", ",1.5\r\n", "#t\r\n", "(123456789012345678901234567890\r\n",
	"=7\r\ntxt:abc\r\n", "!3\r\nERR\r\n", "%1\r\n+a\r\n~1\r\n:1\r\n", ">2\r\n+a\r\n+b\r\n", "|1\r\n+ttl\r\n:1\r\n+v\r\n",
	"*2\r\n|1\r\n+a\r\n+b\r\n:1\r\n:2\r\n", strings.Repeat("*1\r\n", 5000) + ":1\r\n",
}

// scanInPieces feeds b to a scanner step bytes at a time, as a socket might.
func scanInPieces(s Scanner, b []byte, step int) (n int, done bool, err error) {
	for have := 0; have < len(b) && !done && err == nil; {
		have = min(have+step, len(b))
		var used int
		used, done, err = s.Scan(b[n:have])
		n += used
	}
	return n, done, err
}

func TestScannerFindsTheEndOfEveryReplyHoweverItIsCut(t *testing.T) {
	for _, reply := range replies {
		for step := 1; step < 30; step++ {
			if n, done, err := scanInPieces(Scanner{}, []byte(reply+"+next\r\n"), step); n != len(reply) || !done || err != nil {
				t.Errorf("%.40q in steps of %d: ended at %d, done %v, error %v", reply, step, n, done, err)
			}
		}
	}
}

func TestScannerRefusesWhatNoServerSends(t *testing.T) {
	for _, reply := range []string{"HTTP/1.1", "$-2\r\n", "$\r\n", "$1\r\nabc", "*01\r\n", "*1x", "$99999999999999999999\r\n", "*1\r\n?"} {
		if _, _, err := scanInPieces(Scanner{}, []byte(reply), 1); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q: got %v", reply, err)
		}
	}
}

var requests = []struct {
	in   string
	args []string
	err  error
}{
	{"*2\r\n$3\r\nGET\r\n$0\r\n\r\n", []string{"GET", ""}, nil},
	{"*0\r\n", nil, nil},
	{"*-1\r\n", nil, nil},
	{" \r\n", nil, nil},
	{"SET  a\tb\n", []string{"SET", "a", "b"}, nil},
	{`echo "a\x41\n\"\xZ" '\'\n' k"1 2" ""` + "\r\n", []string{"echo", "aA\n\"xZ", `'\n`, "k1 2", ""}, nil},
	{"*2\r\n$3\r\nGET\r\n$9\r\nab", []string{"GET"}, ErrIncomplete},
	{"PING", nil, ErrIncomplete},
	{"*1\r\n$4\r\nPINGxx", nil, ErrMalformed},
	{"*1\r\n$-1\r\n", nil, ErrMalformed},
	{"*1\r\n+", nil, ErrMalformed},
	{"\"a\"b\r\n", nil, ErrMalformed},
	{"'a\r\n", nil, ErrMalformed},
	{"a\x00\r\n", nil, ErrMalformed},
}

func texts(args [][]byte) (out []string) {
	for _, arg := range args {
		out = append(out, string(arg))
	}
	return out
}

func TestRequestsAreSplitAsTheServerSplitsThem(t *testing.T) {
	for _, c := range requests {
		args, n, err := ParseRequest([]byte(c.in), nil)
		if !errors.Is(err, c.err) || !slices.Equal(texts(args), c.args) || err == nil && n != len(c.in) {
			t.Errorf("%q: got %q, length %d, error %v", c.in, args, n, err)
		}
	}
}

func TestHeadWaitsForTheFirstElementOnly(t *testing.T) {
	frame := "*3\r\n$7\r\nmessage\r\n"
	for n := 1; n <= len(frame); n++ {
		if text, known := Value(frame[:n]).Head(16); known != (n == len(frame)) || known && string(text) != "message" {
			t.Errorf("%q: got %q, known %v", frame[:n], text, known)
		}
	}
	if text, known := Value("*1\r\n$17\r\n").Head(16); text != nil || !known {
		t.Errorf("long element: got %q, known %v", text, known)
	}
}

func FuzzFramer(f *testing.F) {
	for _, reply := range replies[:len(replies)-1] {
		f.Add([]byte(reply), uint8(0))
	}
	for _, c := range requests {
		f.Add([]byte(c.in), uint8(2))
	}
	f.Fuzz(func(t *testing.T, b []byte, step uint8) {
		for _, s := range []Scanner{{}, {Request: true}} {
			n, done, err := scanInPieces(s, b, len(b))
			cutN, cutDone, cutErr := scanInPieces(s, b, int(step)+1)
			if done != cutDone || !errors.Is(cutErr, err) || done && n != cutN {
				t.Fatalf("whole: %d %v %v; in pieces: %d %v %v", n, done, err, cutN, cutDone, cutErr)
			}
		}
		v := Value(b)
		v.Head(16)
		for _, element := range append(v.Elements(), v) {
			element.Int()
		}

		args, n, err := ParseRequest(b, nil)
		if err != nil || len(args) == 0 {
			return
		}
		canonical := AppendRequest(nil, args...)
		if !IsInline(b) && string(canonical) != string(b[:n]) {
			t.Fatalf("accepted %q, which is not canonical", b[:n])
		}
		if end, done, _ := scanInPieces(Scanner{Request: true}, canonical, 1); !done || end != len(canonical) {
			t.Fatalf("the scanner ends %q at %d", canonical, end)
		}
	})
}
