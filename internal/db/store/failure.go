package store

import (
	"fmt"

	"example.com/muster/internal/db/disk"
)

// Failed is closed when a write or a sync has failed so that nobody knows what the
// file holds. Every later commit fails. Opening the store again finds the last
// commit that succeeded, or the one that failed.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// Err is nil until Failed is closed.
func (s *Store) Err() error {
	select {
	case <-s.failed:
		return s.failure
	default:
		return nil
	}
}

// noteFailure takes an error from writing to the file.
func (s *Store) noteFailure(err error) {
	if err != nil && !disk.FoundNoRoom(err) {
		s.failure = fmt.Errorf("cannot trust %s after a failed write or sync: %w", s.path, err)
		close(s.failed)
	}
}
