package store

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// Retention says how much of the history to keep: of the log, what is within its three bounds.
type Retention struct {
	// OldestCSN is the least CSN to keep.
	OldestCSN      string
	Changes, Bytes int64
	// VersionBytes bounds the kept versions.
	VersionBytes int64
	// Spared, if set, is a revision from which all stay in the log.
	Spared uint64
}

// One trim drops about so much, and as many bytes as have come since the last, so that it holds up no other write.
const trimStep, trimStepBytes = 2000, 16 << 20

var errEnough = errors.New("enough changes were read")

// TrimIsDue reports whether the log has so far outgrown its size that it should not wait for the next regular Trim.
func (s *Store) TrimIsDue(keep Retention) bool {
	const leastExcess = 64 << 10
	return !s.HasBacklog() && s.counts.LogBytes+s.lap.Load().logBytes > keep.Bytes+max(keep.Bytes/16, leastExcess)
}

// Trim makes a checkpoint. It drops some of the oldest revisions and versions, if they are beyond the
// retention, and reports whether there may be more to drop.
func (s *Store) Trim(keep Retention) (more bool, err error) {
	if s.HasBacklog() {
		_, err := s.FileBacklog()
		return true, err
	}
	unfiled := s.endLap() // trimming may make the room that it has lacked
	if changes := *s.lap.Load().changes.Load(); len(changes) > 0 {
		keep.Spared = min(cmp.Or(keep.Spared, math.MaxUint64), changes[0].Revision)
	}
	if s.captures.Load() > 0 {
		return false, unfiled
	}
	if !s.counts.VersionsCounted { // by an earlier release
		if _, s.counts.VersionBytes, err = s.survey(); err != nil {
			return false, err
		}
		s.counts.VersionsCounted = true
	}
	stepBytes := trimStepBytes + min(s.untrimmed, 4*trimStepBytes)
	s.untrimmed = 0
	if more, err = s.trimLog(keep, stepBytes); err != nil {
		return false, err
	}
	moreVersions, err := s.trimVersions(keep.VersionBytes, 2*stepBytes)
	return more || moreVersions, errors.Join(unfiled, err)
}

func (s *Store) trimLog(keep Retention, stepBytes int64) (more bool, err error) {
	var (
		doomed  [][]byte
		lasting []Change
	)
	left := s.counts
	err = s.Changes(0, func(change Change) error {
		within := left.LogChanges <= keep.Changes && left.LogBytes <= keep.Bytes && change.CSN >= keep.OldestCSN ||
			keep.Spared > 0 && change.Revision >= keep.Spared
		if change.Index == 0 && (within || len(doomed) >= trimStep || s.counts.LogBytes-left.LogBytes >= stepBytes) { // a revision goes whole
			more = !within
			return errEnough
		}
		doomed = append(doomed, change.key())
		if !change.Transient {
			lasting = append(lasting, change)
		}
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
	left.LogFloor = strings.Clone(left.LogFloor) // not the whole record
	return more, s.update(s.db.Load(), func(tx *bolt.Tx, tally *counts) error {
		*tally = left
		if err := errors.Join(deleteAll(tx.Bucket(logBucket), doomed), dropSegments(tx, placeOf(doomed[len(doomed)-1]).next())); err != nil {
			return err
		}
		// bbolt inserts keys out of order in quadratic time within one transaction.
		slices.SortStableFunc(lasting, func(a, b Change) int { return strings.Compare(a.UUID, b.UUID) })
		if lasting != nil && tx.Bucket(renamesBucket) == nil {
			s.indexing.isKnown = false
		}
		err := s.noteRenames(tx, lasting)
		for i := 0; err == nil && i < len(lasting); i++ {
			err = versionWriter{s, tx, tally}.keep(lasting[i])
		}
		return err
	})
}
