package mysql

import (
	"bytes"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/hookproxy/hookproxy/hooks/mysql/wire"
)

// preparedSet holds the statements that are prepared on one connection.
type preparedSet struct {
	entries  map[*statement]*prepared
	privates int
	clock    uint64
	unused   []uint32 // ids to close with the next write
}

// prepared is a statement on a connection.
type prepared struct {
	id    uint32
	used  uint64
	types []byte  // of the parameters of its last execution
	by    *handle // whose that was; only compared
}

// accepts reports whether the handle may execute it. A server derives the types of a
// statement from those of its earlier parameters, which must not be another client's.
func (p *prepared) accepts(h *handle) bool {
	return p.by == nil || p.by == h || bytes.Equal(p.types, h.types)
}

func (s *preparedSet) use(st *statement) *prepared {
	entry := s.entries[st]
	if entry != nil {
		s.clock++
		entry.used = s.clock
	}
	return entry
}

// add records a prepare, and makes room for it among the shared statements.
func (s *preparedSet) add(st *statement, id uint32, limit int) {
	if s.entries == nil {
		s.entries = map[*statement]*prepared{}
	}
	s.drop(st)
	s.trim(max(limit-1, 0))
	if s.entries[st] = (&prepared{id: id}); st.private {
		s.privates++
	}
	s.use(st)
}

func (s *preparedSet) drop(st *statement) {
	if entry := s.entries[st]; entry != nil {
		s.unused = append(s.unused, entry.id)
		if delete(s.entries, st); st.private {
			s.privates--
		}
	}
}

// trim drops the shared statements that were used longest ago, down to limit. It reports whether there were any.
func (s *preparedSet) trim(limit int) (dropped bool) {
	for ; len(s.entries)-s.privates > limit; dropped = true {
		var oldest *statement
		used := ^uint64(0)
		for st, entry := range s.entries {
			if !st.private && entry.used < used {
				oldest, used = st, entry.used
			}
		}
		s.drop(oldest)
	}
	return dropped
}

func (s *preparedSet) dropPrivate() {
	if s.privates == 0 {
		return
	}
	for st := range s.entries {
		if st.private {
			s.drop(st)
		}
	}
}

// closeUnused queues COM_STMT_CLOSE, which has no reply, for what was dropped. It reports whether there was any.
func (s *preparedSet) closeUnused(u *upstream) bool {
	some := len(s.unused) > 0
	for _, id := range s.unused {
		u.seq = 0
		u.put(wire.AppendStatementCommand(u.start(), proto.COM_STMT_CLOSE, id))
	}
	s.unused = s.unused[:0]
	return some
}
