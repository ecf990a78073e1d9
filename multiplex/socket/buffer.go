package socket

import "sync"

const (
	smallBuffer = 16 << 10  // holds nearly every call and reply
	largeBuffer = 256 << 10 // for bulk data, where system calls dominate
)

var (
	smallBuffers = sync.Pool{New: func() any { return new([smallBuffer]byte) }}
	largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}
)

// BorrowBuffer returns an empty slice with room for at least size bytes.
func BorrowBuffer(size int) []byte {
	switch {
	case size <= smallBuffer:
		return smallBuffers.Get().(*[smallBuffer]byte)[:0]
	case size <= largeBuffer:
		return largeBuffers.Get().(*[largeBuffer]byte)[:0]
	}
	return make([]byte, 0, size)
}

// ReleaseBuffer takes back a slice from BorrowBuffer, which must not be used again.
func ReleaseBuffer(buffer []byte) {
	switch cap(buffer) {
	case smallBuffer:
		smallBuffers.Put((*[smallBuffer]byte)(buffer[:smallBuffer]))
	case largeBuffer:
		largeBuffers.Put((*[largeBuffer]byte)(buffer[:largeBuffer]))
	}
}
