package socket

import (
	"errors"
	"io"
)

// CopyN relays the next n bytes of src to dst, or all until src ends if n is
// negative. It flushes dst before each wait for src, so a stream is never held
// back, but leaves the last bytes for the caller's Flush.
//
// It returns how many bytes it took from src. Failed tells which side an error came from.
func CopyN(dst, src *Conn, n int64) (int64, error) {
	var copied int64
	for copied != n {
		chunk := src.Buffered()
		if len(chunk) == 0 {
			if err := dst.Flush(); err != nil {
				return copied, err
			}
			err := src.Fill()
			switch {
			case err == nil:
				continue
			case !errors.Is(err, io.EOF):
				return copied, err
			case n < 0:
				return copied, nil
			}
			return copied, io.ErrUnexpectedEOF
		}
		if n >= 0 {
			chunk = chunk[:min(int64(len(chunk)), n-copied)]
		}
		src.Discard(len(chunk))
		copied += int64(len(chunk))
		if _, err := dst.Write(chunk); err != nil {
			return copied, err
		}
	}
	return copied, nil
}

// Failed reports whether a send on c has failed.
func (c *Conn) Failed() bool { return c.failure != nil }
