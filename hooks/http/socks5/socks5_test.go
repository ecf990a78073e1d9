package socks5

import (
	"errors"
	"strings"
	"testing"
)

var requests = map[string]Target{
	"\x05\x01\x00\x01\x7f\x00\x00\x01\x01\xbb":                                           {"127.0.0.1", 443},
	"\x05\x01\x00\x03\x03a.b\x00\x50":                                                    {"a.b", 80},
	"\x05\x01\x00\x04" + strings.Repeat("\x00", 15) + "\x01\x00\x50":                     {"::1", 80},
	"\x05\x01\x00\x04" + strings.Repeat("\x00", 10) + "\xff\xff\x7f\x00\x00\x01\x00\x50": {"127.0.0.1", 80},
}

func TestARequestIsReadOnlyWhenWhole(t *testing.T) {
	for request, want := range requests {
		for cut := range len(request) {
			if _, size, err := ParseRequest([]byte(request[:cut])); size != 0 || err != nil {
				t.Errorf("%q: size %d, error %v", request[:cut], size, err)
			}
		}
		if got, size, err := ParseRequest([]byte(request + "GET")); got != want || size != len(request) || err != nil {
			t.Errorf("%q: %v, size %d, error %v", request, got, size, err)
		}
	}
}

func TestOtherRequestsNameTheirFault(t *testing.T) {
	for request, want := range map[string]error{
		"\x04\x01\x00\x01": ErrMalformed,
		"\x05\x02\x00\x01": ErrCommand,
		"\x05\x01\x00\x09": ErrAddress,
	} {
		if _, _, err := ParseRequest([]byte(request)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", request, err, want)
		}
	}
}

func TestAClientThatHasAUserNameIsAskedForIt(t *testing.T) {
	for greeting, want := range map[string]Method{
		"\x05\x03\x00\x01\x02": Password,
		"\x05\x02\x01\x00":     Anonymous,
		"\x05\x01\x01":         NoneAccepted,
	} {
		if got, size, err := ParseGreeting([]byte(greeting)); got != want || size != len(greeting) || err != nil {
			t.Errorf("%q: method %d, size %d, error %v", greeting, got, size, err)
		}
	}
	if user, size, err := ParseLogin([]byte("\x01\x03tok\x01x")); user != (Login{"tok", "x"}) || size != 7 || err != nil {
		t.Errorf("user %q, size %d, error %v", user, size, err)
	}
}

func FuzzParse(f *testing.F) {
	for request := range requests {
		f.Add([]byte(request))
	}
	f.Add([]byte("\x01\x03tok\x01x"))
	f.Fuzz(func(t *testing.T, p []byte) {
		_, greeting, _ := ParseGreeting(p)
		_, login, _ := ParseLogin(p)
		_, request, _ := ParseRequest(p)
		if size := max(greeting, login, request); size > len(p) {
			t.Fatalf("a message of %d bytes in %d", size, len(p))
		}
	})
}
