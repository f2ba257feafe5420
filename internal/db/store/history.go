package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// historyChunk is about how many bytes one read of the history looks at, so
// that its transaction is short.
const historyChunk = 256 << 10

// FirstRevision returns the oldest revision in the log, or 0 if it is empty.
func (s *Store) FirstRevision() (revision uint64, err error) {
	err = s.view(func(tx reading) error {
		if key, _ := tx.records(logBucket).First(); key != nil {
			revision = binary.BigEndian.Uint64(key)
		}
		return nil
	})
	return revision, err
}

// chunk gathers the records of one read.
type chunk struct {
	store   *Store
	changes []Change
	size    int
}

func (c *chunk) add(key, record []byte) error {
	change, err := decodeChange(key, record)
	if err != nil {
		return c.store.damaged(fmt.Errorf("record %x of its history: %w", key, err))
	}
	c.changes, c.size = append(c.changes, change), c.size+len(record)
	return nil
}

// gather takes records, from the given one on, while their keys have the prefix.
func (c *chunk) gather(key, record, prefix []byte, step func() (key, record []byte), limit int) error {
	for ; key != nil && bytes.HasPrefix(key, prefix) && c.size < limit; key, record = step() {
		if err := c.add(key, record); err != nil {
			return err
		}
	}
	return nil
}

// FirstChange returns the oldest in the log, which has no revision if that is empty.
func (s *Store) FirstChange() (first Change, err error) {
	err = s.Changes(0, func(change Change) error {
		first = change
		return errEnough
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return first, err
}

// LogBefore returns the few changes of the log before a place, the latest first.
func (s *Store) LogBefore(revision uint64, index uint32) ([]Change, error) {
	changes, _, err := (&Reader{store: s, spans: []span{{to: place{revision, index}}}}).Previous()
	return changes, err
}

// VersionsAfter returns the next few kept versions of any entry, in the order
// of UUIDs. The zero Change comes before them all.
func (s *Store) VersionsAfter(last Change) ([]Change, error) {
	c := chunk{store: s}
	err := s.view(func(tx reading) error {
		cursor := tx.records(versionsBucket)
		key, record := cursor.Seek(append(last.versionKey(), 0))
		return c.gather(key, record, nil, cursor.Next, historyChunk)
	})
	return c.changes, err
}
