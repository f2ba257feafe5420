package store

import "example.com/muster/internal/db/disk"

// scratch is memory for the records of one transaction, which bbolt needs
// until it commits. The next one uses it again.
type scratch struct{ block []byte }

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

func (s *scratch) reset() { s.block = s.block[:0] }
