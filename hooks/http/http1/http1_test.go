package http1

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
)

const post = "POST / HTTP/1.1\r\nHost: a\r\n"

const chunkedPost = post + "Transfer-Encoding: chunked\r\n\r\n"

var ambiguous = map[string]string{
	"length and chunks":        post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
	"two lengths":              post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
	"signed length":            post + "Content-Length: +1\r\n\r\n",
	"list of lengths":          post + "Content-Length: 1, 1\r\n\r\n",
	"huge length":              post + "Content-Length: 99999999999999999999\r\n\r\n",
	"space before colon":       post + "Content-Length : 1\r\n\r\n",
	"folded line":              post + "A: b\r\n c\r\n\r\n",
	"bare CR":                  post + "A: b\rContent-Length: 1\r\n\r\n",
	"NUL":                      post + "A: \x00\r\n\r\n",
	"unknown coding":           post + "Transfer-Encoding: xchunked\r\n\r\n",
	"chunked twice":            post + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n",
	"Unicode that folds":       post + "Transfer-Encoding: chun\u212aed\r\n\r\n",
	"chunks in HTTP/1.0":       "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
	"two hosts":                post + "Host: b\r\n\r\n",
	"no host":                  "GET / HTTP/1.1\r\n\r\n",
	"space in target":          "GET /a b HTTP/1.1\r\nHost: a\r\n\r\n",
	"other version":            "PRI * HTTP/2.0\r\n\r\n",
	"chunk size is not hex":    chunkedPost + "0x1\r\na\r\n0\r\n\r\n",
	"chunk size is missing":    chunkedPost + "\r\n\r\n",
	"chunk size overflows":     chunkedPost + "10000000000000001\r\na\r\n0\r\n\r\n",
	"chunk is too long":        chunkedPost + "1\r\nab\r\n0\r\n\r\n",
	"bare LF in an extension":  chunkedPost + "1;a\nb\r\n0\r\n\r\n",
	"endless extension":        chunkedPost + "1;" + strings.Repeat("a", maxFraming),
	"request line as trailer":  chunkedPost + "0\r\nGET / HTTP/1.1\r\n\r\n",
	"digits after the padding": chunkedPost + "1 1\r\na\r\n0\r\n\r\n",
}

// readRequest returns the content of the request at the start of p, fed step bytes at a time.
func readRequest(p []byte, step int) (h Head, content []byte, size int, err error) {
	for seen := 0; size == 0 && seen < len(p); seen += step {
		size = HeadSize(p[:min(seen+step, len(p))], seen)
	}
	if size == 0 {
		return h, nil, 0, io.ErrUnexpectedEOF
	}
	if err := h.ParseRequest(p[:size]); err != nil {
		return h, nil, 0, err
	}
	for !h.Body.Done() {
		if size == len(p) {
			return h, nil, 0, io.ErrUnexpectedEOF
		}
		n, isContent, err := h.Body.Next(p[size:min(size+step, len(p))])
		if err != nil {
			return h, nil, 0, err
		}
		if isContent {
			content = append(content, p[size:size+n]...)
		}
		size += n
	}
	return h, content, size, nil
}

func TestAmbiguousRequestsAreRefused(t *testing.T) {
	for name, request := range ambiguous {
		_, _, _, err := readRequest([]byte(request), 7)
		if fault, ok := err.(*Error); !ok || fault.Status != http.StatusBadRequest {
			t.Errorf("%s: got %v, want a 400", name, err)
		}
	}
}

func TestARequestEndsAtTheSameByteHoweverItIsSplit(t *testing.T) {
	for request, want := range map[string]string{
		"GET / HTTP/1.0\nA: b\n\n":                                            "",
		post + "content-LENGTH:\t5 \r\n\r\nhello":                             "hello",
		chunkedPost + "2;x=\"y\"\r\nhe\r\n003 \r\nllo\r\n0\r\nSum: 1\r\n\r\n": "hello",
	} {
		for step := 1; step <= len(request); step++ {
			_, content, size, err := readRequest([]byte(request+"NEXT"), step)
			if err != nil || string(content) != want || size != len(request) {
				t.Fatalf("%q in steps of %d: content %q, size %d, error %v", request, step, content, size, err)
			}
		}
	}
}

func TestRepliesAreFramedAsTheRFCOrders(t *testing.T) {
	for _, c := range []struct {
		head          string
		toHead, close bool
		body          Body
	}{
		{"HTTP/1.1 200 OK\r\nContent-Length: 5", false, false, Sized(5)},
		{"HTTP/1.1 200\r\nContent-Length: 5", true, false, Sized(0)},
		{"HTTP/1.1 304 x\r\nContent-Length: 5", false, false, Sized(0)},
		{"HTTP/1.1 204 x\r\nConnection: a, Close", false, true, Sized(0)},
		{"HTTP/1.0 200 x\r\nContent-Length: 5", false, true, Sized(5)},
		{"HTTP/1.0 200 x\r\nContent-Length: 5\r\nConnection: Keep-Alive", false, false, Sized(5)},
		{"HTTP/1.1 200 x\r\nContent-Length: 5\r\nA: b\r\n folded", false, true, Sized(5)},
		{"HTTP/1.1 200 x", false, true, Body{state: untilClose}},
		{"HTTP/1.1 200 x\r\nTransfer-Encoding: gzip", false, true, Body{state: untilClose}},
		{"HTTP/1.1 200 x\r\nContent-Length: 5\r\nTransfer-Encoding: gzip, chunked", false, true, Body{state: inSize, chunked: true, lenient: true}},
	} {
		var h Head
		if err := h.ParseReply([]byte(c.head+"\r\n\r\n"), c.toHead); err != nil || h.Close != c.close || h.Body != c.body {
			t.Errorf("%q: close %v, body %+v, error %v", c.head, h.Close, h.Body, err)
		}
	}
}

func TestConnectionCannotNominateFraming(t *testing.T) {
	h, _, _, err := readRequest([]byte(post+"Connection: x-a, content-length\r\nX-A: 1\r\nContent-Length: 0\r\n\r\n"), 99)
	if err != nil || h.Fields[2].Kind != Nominated || h.Fields[3].Kind != ContentLength {
		t.Fatalf("fields %q, error %v", h.Fields, err)
	}
}

func TestSniffTakesOnlyRequestsToAnOrigin(t *testing.T) {
	for opening, want := range map[string][2]bool{
		"GET /a HTTP/1.1\r\n":         {true, true},
		"OPTIONS * HTTP/1.0\n":        {true, true},
		"GE":                          {false, false},
		"GET /a HT":                   {false, false},
		"GET http://a/ HTTP/1.1\r\n":  {false, true},
		"CONNECT a:1 HTTP/1.1\r\n":    {false, true},
		"PRI * HTTP/2.0\r\n":          {false, true},
		"OPTIONS * RTSP/1.0\r\n":      {false, true},
		"\x10\x20MQTT without an end": {false, true},
	} {
		if request, sure := Sniff([]byte(opening)); [2]bool{request, sure} != want {
			t.Errorf("%q: request %v, sure %v", opening, request, sure)
		}
	}
}

func TestParsingAllocatesNothing(t *testing.T) {
	var h Head
	request := []byte(post + "Connection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n")
	if n := testing.AllocsPerRun(10, func() { _ = h.ParseRequest(request) }); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}

// Whatever both accept, net/http must frame alike.
func FuzzRequest(f *testing.F) {
	for _, request := range ambiguous {
		f.Add([]byte(request[:min(len(request), 200)]), uint8(3))
	}
	f.Add([]byte(chunkedPost+"2\r\nhe\r\n0\r\nA: b\r\n\r\nrest"), uint8(0))
	f.Fuzz(func(t *testing.T, p []byte, step uint8) {
		Sniff(p)
		could := CouldBeRequest(p)
		h, content, size, err := readRequest(p, int(step)+1)
		if err != nil {
			return
		}
		if !could && len(h.Method) < 1024 {
			t.Fatal("a request was taken for another protocol")
		}
		SplitTarget(h.Target)
		r := bufio.NewReader(bytes.NewReader(p))
		request, err := http.ReadRequest(r)
		if err != nil {
			return
		}
		want, err := io.ReadAll(request.Body)
		rest, _ := io.ReadAll(r)
		if err == nil && (!bytes.Equal(content, want) || size != len(p)-len(rest)) {
			t.Fatalf("content %q ending at %d; net/http has %q ending at %d", content, size, want, len(p)-len(rest))
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add([]byte("HTTP/1.1 200 OK\r\nKeep-Alive: timeout=5\r\nTransfer-Encoding: chunked\r\n\r\n1\na\n0\n\n"))
	f.Fuzz(func(t *testing.T, p []byte) {
		var h Head
		size := HeadSize(p, 0)
		if size == 0 || h.ParseReply(p[:size], false) != nil {
			return
		}
		h.KeepAliveSeconds()
		if n, err := h.Body.Span(p[size:]); err == nil && !h.Body.Done() && size+n != len(p) {
			t.Fatalf("stopped at %d of %d inside the body", size+n, len(p))
		}
	})
}
