package store

import "example.com/muster/internal/db/disk"

// scratch is memory for the records of one transaction, which bbolt needs
// until it commits. The next one uses it again.
type scratch struct{ block []byte }

// scratchSize is that of a checkpoint.
const scratchSize = disk.JournalSize

// take returns an empty slice with room for size bytes and a checksum.
func (s *scratch) take(size int) []byte {
	if s.block == nil {
		s.block = make([]byte, 0, scratchSize)
	}
	start, end := len(s.block), len(s.block)+size+checksumSize
	if end > cap(s.block) {
		return make([]byte, 0, end-start)
	}
	s.block = s.block[:end]
	return s.block[start:start:end]
}

func (s *scratch) reset() { s.block = s.block[:0] }
