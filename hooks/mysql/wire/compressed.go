package wire

import (
	"compress/zlib"
	"io"
)

// envelopeHeaderSize is that of a packet's header, and three bytes for the size once inflated.
const envelopeHeaderSize = HeaderSize + 3

// Envelopes is the server's side of the compressed protocol. It reads and writes the stream of packets inside.
// What it writes is wrapped but not deflated, as the protocol allows.
type Envelopes struct {
	Peer io.ReadWriter

	seq           byte      // of the next envelope to write
	body, content io.Reader // what is left of the envelope being read, as sent and as inflated
}

// Read implements io.Reader.
func (e *Envelopes) Read(p []byte) (int, error) {
	for {
		if e.content == nil {
			if err := e.open(); err != nil {
				return 0, err
			}
		}
		n, err := e.content.Read(p)
		if err == io.EOF {
			_, err = io.Copy(io.Discard, e.body)
			e.body, e.content = nil, nil
		}
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
	}
}

func (e *Envelopes) open() error {
	var header [envelopeHeaderSize + 1]byte // the second size is read as a header too
	if _, err := io.ReadFull(e.Peer, header[:envelopeHeaderSize]); err != nil {
		return err
	}
	size, seq := Header(header[:])
	e.seq, e.body = seq+1, io.LimitReader(e.Peer, int64(size))
	inflatedSize, _ := Header(header[HeaderSize:])
	if inflatedSize == 0 {
		e.content = e.body
		return nil
	}
	inflated, err := zlib.NewReader(e.body)
	if err == nil {
		e.content = io.LimitReader(inflated, int64(inflatedSize))
	}
	return err
}

// Write implements io.Writer.
func (e *Envelopes) Write(p []byte) (int, error) {
	for done := 0; done < len(p); e.seq++ {
		piece := p[done:min(len(p), done+MaxPayload)]
		if _, err := e.Peer.Write(append(AppendHeader(nil, len(piece), e.seq), 0, 0, 0)); err != nil {
			return done, err
		}
		n, err := e.Peer.Write(piece)
		if done += n; err != nil {
			return done, err
		}
	}
	return len(p), nil
}
