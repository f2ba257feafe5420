package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// historyChunk is about how many bytes one read of the history looks at, so
// that its transaction is short.
const historyChunk = 256 << 10

// FirstRevision returns the oldest revision in the log, or 0 if it is empty.
func (s *Store) FirstRevision() (revision uint64, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		if key, _ := tx.Bucket(logBucket).Cursor().First(); key != nil {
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

// gather takes records, from the given one on, while their keys have the prefix.
func (c *chunk) gather(key, record, prefix []byte, step func() (key, record []byte), limit int) error {
	for ; key != nil && bytes.HasPrefix(key, prefix) && c.size < limit; key, record = step() {
		change, err := decodeChange(key, record)
		if err != nil {
			return c.store.damaged(fmt.Errorf("record %x of its history: %w", key, err))
		}
		c.changes, c.size = append(c.changes, change), c.size+len(record)
	}
	return nil
}

func (c *chunk) ascend(bucket *bolt.Bucket, prefix, from []byte) error {
	cursor := bucket.Cursor()
	key, record := cursor.Seek(from)
	return c.gather(key, record, prefix, cursor.Next, historyChunk)
}

// LogFrom returns the next few changes of the log from a place on. With a
// UUID, that entry's kept versions count as the log's beginning.
func (s *Store) LogFrom(revision uint64, index uint32, uuid string) ([]Change, error) {
	c, from := chunk{store: s}, Change{Revision: revision, Index: index}.key()
	err := s.view(func(tx *bolt.Tx) error {
		if uuid != "" {
			if err := c.ascend(tx.Bucket(versionsBucket), []byte(uuid), slices.Concat([]byte(uuid), from)); err != nil {
				return err
			}
		}
		return c.ascend(tx.Bucket(logBucket), nil, from)
	})
	return c.changes, err
}

// LogBefore returns the few changes of the log before a place, the latest first.
func (s *Store) LogBefore(revision uint64, index uint32) ([]Change, error) {
	c := chunk{store: s}
	err := s.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(logBucket).Cursor()
		start := cursor.Prev
		if key, _ := cursor.Seek(Change{Revision: revision, Index: index}.key()); key == nil {
			start = cursor.Last
		}
		key, record := start()
		return c.gather(key, record, nil, cursor.Prev, historyChunk)
	})
	return c.changes, err
}

// VersionsAfter returns the next few kept versions of any entry, in the order
// of UUIDs. The zero Change comes before them all.
func (s *Store) VersionsAfter(last Change) ([]Change, error) {
	c := chunk{store: s}
	err := s.view(func(tx *bolt.Tx) error {
		return c.ascend(tx.Bucket(versionsBucket), nil, slices.Concat([]byte(last.UUID), last.key(), []byte{0}))
	})
	return c.changes, err
}

// Versions returns an entry's kept versions, the oldest first, and whether
// older ones may have been dropped.
func (s *Store) Versions(uuid string) (versions []Change, capped bool, err error) {
	c := chunk{store: s}
	err = s.view(func(tx *bolt.Tx) error {
		const unlimited = 1<<31 - 1
		cursor := tx.Bucket(versionsBucket).Cursor()
		key, record := cursor.Seek([]byte(uuid))
		return c.gather(key, record, []byte(uuid), cursor.Next, unlimited)
	})
	return c.changes, len(c.changes) >= keptVersions, err
}
