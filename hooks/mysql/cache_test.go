package mysql

import "testing"

func TestACacheStaysWithinItsBytes(t *testing.T) {
	var c cache[int, int]
	const size = 10_000
	for i := range 10 * cacheBytes / size {
		c.put(i, i, size)
		c.put(i, -i, size)
		if got, found := c.get(i); !found || got != -i {
			t.Fatalf("entry %d is %d, %v", i, got, found)
		}
	}
	if held := len(c.entries) * size; held > cacheBytes || held < cacheBytes/2 {
		t.Errorf("it holds %d bytes", held)
	}
	c.put(-1, 0, cacheBytes/2)
	if _, found := c.get(-1); found {
		t.Error("one entry has crowded out half of the others")
	}
}

func TestAConnectionClosesTheStatementsThatItUsedLongestAgo(t *testing.T) {
	var set preparedSet
	first, second, third, private := &statement{}, &statement{}, &statement{}, &statement{private: true}
	set.add(private, 9, 2)
	set.add(first, 1, 2)
	set.add(second, 2, 2)
	set.use(first)
	set.add(third, 3, 2)
	if len(set.unused) != 1 || set.unused[0] != 2 || set.use(private) == nil {
		t.Errorf("closed %v", set.unused)
	}
	if set.dropPrivate(); set.use(private) != nil || set.use(first) == nil {
		t.Error("a release must close the private statement alone")
	}
}
