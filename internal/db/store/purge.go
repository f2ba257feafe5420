package store

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"example.com/muster/internal/db/disk"
	"example.com/muster/internal/wire/ber"
)

// unpurged are the attributes that a record needs to keep its place in an entry's life.
var unpurged = []string{"objectClass", "structuralObjectClass", "entryUUID", "entryCSN"}

// purge takes the values out of the records of some entries. The records stay,
// so the history still says who changed what, and when.
func purge(tx *bolt.Tx, uuids []string, tally *counts) error {
	if uuids == nil {
		return nil
	}
	tally.Unscrubbed = true
	doomed := map[string]bool{}
	for _, uuid := range uuids {
		doomed[uuid] = true
	}
	shrunk, err := purgeBucket(tx.Bucket(logBucket), doomed)
	tally.LogBytes -= shrunk
	if err == nil {
		shrunk, err = purgeBucket(tx.Bucket(versionsBucket), doomed)
		tally.VersionBytes -= shrunk
	}
	return err
}

func purgeBucket(bucket *bolt.Bucket, doomed map[string]bool) (shrunk int64, err error) {
	var keys, payloads [][]byte // gathered first: a put moves a cursor
	err = recordsOf(bucket).each(func(key, record []byte) error {
		change, err := decodeChange(key, record)
		if err != nil || !doomed[strings.ToLower(change.UUID)] {
			return err
		}
		change.Removed, change.Added, change.Purged = withoutValues(change.Removed), withoutValues(change.Added), true
		payload := change.encode()
		keys, payloads = append(keys, bytes.Clone(key)), append(payloads, payload)
		shrunk += int64(len(record) - len(payload) - checksumSize)
		return nil
	})
	for i := 0; err == nil && i < len(keys); i++ {
		err = storeRecord(bucket, keys[i], payloads[i])
	}
	return shrunk, err
}

// withoutValues takes an encoded entry, or "" for none.
func withoutValues(entry string) string {
	if entry == "" {
		return ""
	}
	name, rest := ber.Cut(entry)
	var kept []byte
	for list, _ := ber.Cut(rest); list != ""; {
		var attribute string
		attribute, list = ber.Cut(list)
		if description, _ := ber.Cut(attribute); slices.Contains(unpurged, description) {
			kept = ber.AppendString(kept, ber.Sequence, attribute)
		}
	}
	return string(ber.AppendString(ber.AppendString(nil, ber.OctetString, name), ber.Sequence, string(kept)))
}

// Scrub overwrites what a purge has left in the file's free pages and in the journal, if there has been one.
func (s *Store) Scrub() error {
	if s.HasBacklog() || !s.counts.Unscrubbed {
		return nil
	}
	if err := s.endLap(); err != nil {
		return err
	}
	// After another commit neither of the file's headers leads to the old records.
	if err := s.update(s.db.Load(), func(*bolt.Tx, *counts) error { return nil }); err != nil {
		return err
	}
	s.reading.Lock() // a reader that began earlier may still be on a freed page
	err := disk.ZeroFreePages(s.db.Load())
	s.reading.Unlock()
	if err == nil {
		err = s.journal.Erase()
	}
	if err != nil {
		if !errors.Is(err, syscall.EMFILE) { // which is before any write
			s.noteFailure(err)
		}
		return fmt.Errorf("cannot overwrite the free pages of %s: %w", s.path, err)
	}
	return s.update(s.db.Load(), func(_ *bolt.Tx, tally *counts) error {
		tally.Unscrubbed = false
		return nil
	})
}
