package store

import (
	"cmp"
	"encoding/binary"
	"sort"
)

// RevisionAt returns the last revision that was complete when csn was issued.
// It is not ok unless the log holds every change since, and csn is its own.
func (s *Store) RevisionAt(csn string) (revision uint64, ok bool, err error) {
	err = s.view(func(tx reading) error {
		var tally counts
		if err := getJSON(tx.Bucket(metaBucket), countsKey, &tally); err != nil {
			return s.damaged(err)
		}
		log := tx.records(logBucket)
		firstKey, _ := log.First()
		lastKey, _ := log.Last()
		if firstKey == nil {
			return nil
		}
		first, last := binary.BigEndian.Uint64(firstKey), binary.BigEndian.Uint64(lastKey)
		if csn == tally.LogFloor {
			revision, ok = first-1, true
			return nil
		}
		var fault error
		later := sort.Search(int(last-first+1), func(i int) bool {
			change, err := decodeChange(log.Seek(numberKey(first + uint64(i))))
			fault = cmp.Or(fault, err)
			return change.CSN > csn
		})
		if later == 0 || fault != nil {
			return s.damaged(fault)
		}
		revision = first + uint64(later) - 1
		for key, record := log.Seek(numberKey(revision)); key != nil; key, record = log.Next() {
			change, err := decodeChange(key, record)
			if err != nil || change.Revision > revision {
				return s.damaged(err)
			}
			if change.CSN > csn { // it was issued in the middle of this revision
				revision--
				return nil
			}
			ok = change.CSN == csn
		}
		return nil
	})
	return revision, ok && err == nil, err
}

// LogFloor returns the CSN of the last change before the log's first.
func (s *Store) LogFloor() (string, error) {
	var tally counts
	err := s.view(func(tx reading) error { return s.damaged(getJSON(tx.Bucket(metaBucket), countsKey, &tally)) })
	return tally.LogFloor, err
}
