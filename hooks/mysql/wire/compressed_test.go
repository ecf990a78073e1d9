package wire

import (
	"bytes"
	"io"
	"testing"
)

func FuzzEnvelopes(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x00\x00\x00a"))
	f.Add([]byte("\x09\x00\x00\x00\x01\x00\x00\x78\x9c\x4b\x04\x00\x00\x62\x00\x62"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = io.Copy(io.Discard, &Envelopes{Peer: bytes.NewBuffer(bytes.Clone(data))}) // it may fail, but must end

		e := &Envelopes{Peer: &bytes.Buffer{}}
		if _, err := e.Write(data); err != nil {
			t.Fatal(err)
		}
		if back, err := io.ReadAll(e); err != nil || !bytes.Equal(back, data) {
			t.Errorf("%q came back as %q, %v", data, back, err)
		}
	})
}
