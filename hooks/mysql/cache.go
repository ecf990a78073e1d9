package mysql

import (
	"sync"
	"unsafe"
)

const (
	// cacheBytes bounds each cache.
	cacheBytes = 8 << 20
	// entryBytes is what an entry is taken to cost beside the bytes that it points to.
	entryBytes = 256
)

// cache is a map that forgets random entries to stay within cacheBytes. A
// lookup allocates nothing and starts no goroutine. The zero cache is empty.
type cache[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]weighed[V]
	bytes   int
}

type weighed[V any] struct {
	value V
	bytes int
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	entry, found := c.entries[key]
	return entry.value, found
}

// put stores a value that, with its key, points to so many bytes. One that would crowd out many others is not kept.
func (c *cache[K, V]) put(key K, value V, bytes int) {
	if bytes += entryBytes; bytes > cacheBytes/32 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[K]weighed[V]{}
	}
	c.remove(key)
	for victim := range c.entries {
		if c.bytes+bytes <= cacheBytes {
			break
		}
		c.remove(victim)
	}
	c.entries[key] = weighed[V]{value, bytes}
	c.bytes += bytes
}

func (c *cache[K, V]) forget(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(key)
}

func (c *cache[K, V]) remove(key K) {
	c.bytes -= c.entries[key].bytes
	delete(c.entries, key)
}

// transient views b as a string without a copy, for a key that is looked up and never stored.
func transient(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
