package store

import (
	"sync"

	"example.com/muster/internal/db/disk"
)

// scratch is memory for the records of one transaction, which bbolt needs until it commits.
type scratch struct{ block []byte }

// scratches lets a busy store use the memory again, and an idle one do without it.
var scratches = sync.Pool{New: func() any { return new(scratch) }}

// take returns an empty slice with room for size bytes and a checksum.
func (s *scratch) take(size int) []byte {
	const least, most = 128 << 10, 2 * disk.JournalSize
	size += checksumSize
	if len(s.block)+size > cap(s.block) {
		if size > least || cap(s.block) == most {
			return make([]byte, 0, size)
		}
		s.block = make([]byte, 0, max(least, 2*cap(s.block)))
	}
	start := len(s.block)
	s.block = s.block[:start+size]
	return s.block[start : start : start+size]
}

// borrowScratch lasts until returnScratch.
func (s *Store) borrowScratch() { s.scratch = scratches.Get().(*scratch) }

func (s *Store) returnScratch() {
	s.scratch.block = s.scratch.block[:0]
	scratches.Put(s.scratch)
	s.scratch = nil
}
