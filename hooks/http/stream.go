package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http2"

	"github.com/hookproxy/hookproxy/hooks/http/http1"
	"github.com/hookproxy/hookproxy/multiplex/socket"
)

// streamBuffer is how much a stream takes in one write, whatever the server's flow control says.
const streamBuffer = 4 << 10

// errRefusedStream says that the server promises not to have processed a request (RFC 9113, section 8.7).
var errRefusedStream = errors.New("the HTTP/2 upstream did not take the request")

// stream makes one HTTP/2 stream look like an HTTP/1 connection, so that there is one relay for both.
type stream struct {
	conn *socket.Conn // the relay's end
	done chan struct{}

	// These belong to the stream's goroutine until done is closed.
	far       *socket.Conn
	lowerCase bool
	err       error
}

// streamEnd resets its stream when it is closed.
type streamEnd struct {
	net.Conn
	cancel context.CancelFunc
}

func (e streamEnd) Close() error {
	e.cancel()
	return e.Conn.Close()
}

func (h *hook) openStream(up *upstream, lowerCase bool) *stream {
	near, far := net.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	s := &stream{conn: socket.NewConn(streamEnd{near, cancel}), far: socket.NewConn(far), done: make(chan struct{}), lowerCase: lowerCase}
	h.service.Go(func() {
		defer close(s.done)
		defer func() { _ = far.Close() }()
		s.err = s.translate(ctx, up.multiplexed.Load())
	})
	return s
}

// finish ends the stream, and returns the cause behind the relay's error.
// replayable says that the relay still has the whole request.
func (s *stream) finish(err error, replayable bool) error {
	_ = s.conn.Close()
	<-s.done
	s.conn.Rest()
	switch {
	case !errors.Is(err, io.EOF) || s.err == nil:
		return err
	case replayable && errors.Is(s.err, errRefusedStream):
		return fmt.Errorf("%w: %w", socket.ErrStale, s.err)
	}
	return s.err
}

func (s *stream) translate(ctx context.Context, streams *http.ClientConn) error {
	var begun atomic.Bool
	request, err := s.readRequest(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaderField: func(string, []string) { begun.Store(true) },
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			// This runs on the connection's reader, which must not wait for one client.
			s.far.SetTail(s.appendHead(s.far.Tail(0), status, http.Header(header)))
			if s.far.Unsent() > maxReplyHead {
				return errBadReply
			}
			return nil
		},
	}))
	if err != nil {
		return err
	}
	reply, err := streams.RoundTrip(request)
	if err != nil {
		// net/http has no value for the error of a stream above a GOAWAY's last id.
		stream, _ := errors.AsType[http2.StreamError](err)
		if !begun.Load() || stream.Code == http2.ErrCodeRefusedStream || strings.Contains(err.Error(), "graceful shutdown GOAWAY") {
			return fmt.Errorf("%w: %w", errRefusedStream, err)
		}
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	return s.writeReply(reply)
}

func (s *stream) readRequest(ctx context.Context) (*http.Request, error) {
	var head http1.Head
	for http1.HeadSize(s.far.Buffered(), 0) == 0 {
		if err := s.far.Fill(); err != nil {
			return nil, err
		}
	}
	if err := head.ParseRequest(s.far.Buffered()[:http1.HeadSize(s.far.Buffered(), 0)]); err != nil {
		return nil, err
	}
	s.far.Discard(head.Size)
	host := string(head.Get(http1.Host))
	request := &http.Request{
		Method: string(head.Method),
		URL:    &url.URL{Scheme: "https", Host: cmp.Or(host, "upstream"), Opaque: string(head.Target)},
		Header: http.Header{"User-Agent": nil}, // or net/http adds its own
		Body:   http.NoBody,
	}
	for _, f := range head.Fields {
		request.Header.Add(string(f.Name), string(f.Value))
	}
	if request.ContentLength = head.Body.Left(); request.ContentLength > 0 {
		request.Body = io.NopCloser(io.LimitReader(s.far, request.ContentLength))
	}
	return request.WithContext(ctx), nil
}

func (s *stream) writeReply(reply *http.Response) error {
	bodiless := reply.Request.Method == http.MethodHead || reply.StatusCode == http.StatusNoContent || reply.StatusCode == http.StatusNotModified
	chunked := !bodiless && (reply.Header["Content-Length"] == nil || len(reply.Trailer) > 0)
	reply.Header.Del("Transfer-Encoding")
	if chunked {
		reply.Header.Del("Content-Length")
		reply.Header.Set("Transfer-Encoding", "chunked")
	}
	if len(reply.Trailer) > 0 {
		reply.Header.Set("Trailer", strings.Join(slices.Sorted(maps.Keys(reply.Trailer)), ", "))
	}
	s.far.SetTail(s.appendHead(s.far.Tail(0), reply.StatusCode, reply.Header))
	if err := s.far.Flush(); err != nil || bodiless {
		return err
	}
	var body io.Writer = s.far
	if chunked {
		body = httputil.NewChunkedWriter(s.far)
	}
	buffer := socket.BorrowBuffer(int(min(reply.ContentLength, maxHeld)))
	defer socket.ReleaseBuffer(buffer)
	if _, err := io.CopyBuffer(flushing{body, s.far}, reply.Body, buffer[:cap(buffer)]); err != nil || !chunked {
		return err
	}
	s.far.SetTail(s.appendFields(append(s.far.Tail(0), "0\r\n"...), reply.Trailer))
	return s.far.Flush()
}

func (s *stream) appendHead(dst []byte, status int, header http.Header) []byte {
	return s.appendFields(fmt.Appendf(dst, "HTTP/1.1 %03d %s\r\n", status, http.StatusText(status)), header)
}

// appendFields sorts by name, since net/http does not keep the order. It has checked the values.
func (s *stream) appendFields(dst []byte, header http.Header) []byte {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		values := header[name]
		if s.lowerCase {
			name = strings.ToLower(name)
		}
		for _, value := range values {
			dst = append(append(append(append(dst, name...), ": "...), value...), crlf...)
		}
	}
	return append(dst, crlf...)
}

// flushing passes each write on at once.
type flushing struct {
	io.Writer
	conn *socket.Conn
}

func (f flushing) Write(p []byte) (int, error) {
	n, _ := f.Writer.Write(p) // a failure is kept for Flush
	return n, f.conn.Flush()
}
