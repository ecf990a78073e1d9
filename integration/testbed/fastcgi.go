package testbed

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Request is a request to PHP-FPM, as a web server would pass it on.
type Request struct {
	// Method is GET if empty.
	Method string
	// URI is the path and query.
	URI string
	// Script is the file to run, relative to the document root; the URI's path if empty.
	Script string
	// Header holds the request's headers. Host is "localhost" unless it is given.
	Header http.Header
	Body   string
	// Params holds more FastCGI parameters, such as PHP_VALUE.
	Params map[string]string
}

// Page is PHP-FPM's answer.
type Page struct {
	Status int
	Header http.Header
	Body   string
	// Stderr is what PHP sent to the web server's error log.
	Stderr string
}

// FastCGI record types.
const (
	fcgiBegin  = 1
	fcgiEnd    = 3
	fcgiParams = 4
	fcgiStdin  = 5
	fcgiStdout = 6
	fcgiStderr = 7
)

// Do sends one request on a new connection, and waits for at most twice Patience.
func (f *FPM) Do(r Request) (Page, error) {
	conn, err := Dial("unix:" + f.Socket)
	if err != nil {
		return Page{}, err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(2 * Patience))

	var params []byte
	for name, value := range r.params(f.Root) {
		params = binary.BigEndian.AppendUint32(params, 1<<31|uint32(len(name)))
		params = binary.BigEndian.AppendUint32(params, 1<<31|uint32(len(value)))
		params = append(append(params, name...), value...)
	}
	const responder = 1
	out := appendRecord(nil, fcgiBegin, []byte{0, responder, 0, 0, 0, 0, 0, 0})
	out = appendStream(appendStream(out, fcgiParams, params), fcgiStdin, []byte(r.Body))
	if _, err := conn.Write(out); err != nil {
		return Page{}, err
	}
	page, err := readPage(bufio.NewReader(conn))
	if err != nil {
		return page, fmt.Errorf("%s: reading PHP-FPM's answer: %w", r.URI, err)
	}
	return page, nil
}

func (r Request) params(root string) map[string]string {
	path, query, _ := strings.Cut(r.URI, "?")
	script := "/" + strings.TrimPrefix(cmp.Or(r.Script, path), "/")
	params := map[string]string{
		"GATEWAY_INTERFACE": "CGI/1.1", "SERVER_PROTOCOL": "HTTP/1.1", "REMOTE_ADDR": "127.0.0.1",
		"SERVER_NAME": "localhost", "SERVER_PORT": "80", "HTTP_HOST": "localhost",
		"REQUEST_METHOD": cmp.Or(r.Method, http.MethodGet), "REQUEST_URI": r.URI, "QUERY_STRING": query,
		"DOCUMENT_ROOT": root, "SCRIPT_NAME": script, "SCRIPT_FILENAME": root + script,
		"CONTENT_TYPE": r.Header.Get("Content-Type"), "CONTENT_LENGTH": strconv.Itoa(len(r.Body)),
	}
	for name, values := range r.Header {
		params["HTTP_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = strings.Join(values, ", ")
	}
	maps.Copy(params, r.Params)
	return params
}

func appendRecord(out []byte, kind byte, content []byte) []byte {
	const version, requestID = 1, 1
	out = append(out, version, kind, 0, requestID, byte(len(content)>>8), byte(len(content)), 0, 0)
	return append(out, content...)
}

// appendStream appends content in records, and the empty record that ends a stream.
func appendStream(out []byte, kind byte, content []byte) []byte {
	for chunk := range slices.Chunk(content, 1<<16-8) {
		out = appendRecord(out, kind, chunk)
	}
	return appendRecord(out, kind, nil)
}

func readPage(in *bufio.Reader) (Page, error) {
	var stdout, stderr bytes.Buffer
	for header := make([]byte, 8); header[1] != fcgiEnd; {
		if _, err := io.ReadFull(in, header); err != nil {
			return Page{}, err
		}
		sink := io.Discard
		switch header[1] {
		case fcgiStdout:
			sink = &stdout
		case fcgiStderr:
			sink = &stderr
		}
		if _, err := io.CopyN(sink, in, int64(binary.BigEndian.Uint16(header[4:]))); err != nil {
			return Page{}, err
		}
		if _, err := in.Discard(int(header[6])); err != nil {
			return Page{}, err
		}
	}

	text := bufio.NewReader(&stdout)
	header, err := textproto.NewReader(text).ReadMIMEHeader()
	if err != nil {
		return Page{}, err
	}
	var body strings.Builder
	_, _ = text.WriteTo(&body) // memory to memory
	code, _, _ := strings.Cut(cmp.Or(header.Get("Status"), "200"), " ")
	status, err := strconv.Atoi(code)
	return Page{Status: status, Header: http.Header(header), Body: body.String(), Stderr: stderr.String()}, err
}
