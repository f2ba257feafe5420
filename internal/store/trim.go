package store

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// Retention says how much of the log to keep: what is within all three bounds.
type Retention struct {
	// OldestCSN is the least CSN to keep.
	OldestCSN      string
	Changes, Bytes int64
}

const (
	// keptVersions is how many changes of an entry outlive the log, unless
	// they are transient.
	keptVersions = 50
	// trimStep keeps one trim from holding up other writes.
	trimStep = 2000
)

var errEnough = errors.New("enough changes were read")

// Trim drops some of the oldest revisions, if they are beyond the retention,
// and reports whether there may be more to drop.
func (s *Store) Trim(keep Retention) (more bool, err error) {
	if s.hasBacklog() {
		_, err := s.WorkOff()
		return true, err
	}
	if s.captures.Load() > 0 {
		return false, nil
	}
	var doomed []Change
	left := s.counts
	err = s.Changes(0, func(change Change) error {
		within := left.LogChanges <= keep.Changes && left.LogBytes <= keep.Bytes && change.CSN >= keep.OldestCSN
		if change.Index == 0 && (within || len(doomed) >= trimStep) { // a revision goes whole
			more = !within
			return errEnough
		}
		doomed = append(doomed, change)
		left.LogFloor = change.CSN
		left.LogChanges--
		left.LogBytes -= int64(len(change.encode()) + checksumSize)
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	if err != nil || len(doomed) == 0 {
		return false, err
	}
	return more, s.update(s.db.Load(), func(tx *bolt.Tx, tally *counts) error {
		*tally = left
		return drop(tx, doomed)
	})
}

func drop(tx *bolt.Tx, doomed []Change) error {
	log, versions := tx.Bucket(logBucket), tx.Bucket(versionsBucket)
	for _, change := range doomed {
		if err := log.Delete(change.key()); err != nil {
			return err
		}
	}
	// bbolt inserts keys out of order in quadratic time within one transaction.
	doomed = slices.DeleteFunc(doomed, func(change Change) bool { return change.Transient })
	slices.SortStableFunc(doomed, func(a, b Change) int { return strings.Compare(a.UUID, b.UUID) })
	for _, change := range doomed {
		if err := keepVersion(versions, change); err != nil {
			return err
		}
	}
	return nil
}

// keepVersion files a change under its entry. Once an entry's deletion leaves
// the log its versions go too, or churn would fill the file.
func keepVersion(versions *bolt.Bucket, change Change) error {
	prefix, keep := []byte(change.UUID), 0
	if change.Added != "" {
		keep = keptVersions
		if err := putOrDelete(versions, slices.Concat(prefix, change.key()), change.encode()); err != nil {
			return err
		}
	}
	var keys [][]byte // gathered first: a cursor skips after a delete
	cursor := versions.Cursor()
	for key, _ := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = cursor.Next() {
		keys = append(keys, bytes.Clone(key))
	}
	for _, key := range keys[:max(0, len(keys)-keep)] {
		if err := versions.Delete(key); err != nil {
			return err
		}
	}
	return nil
}
