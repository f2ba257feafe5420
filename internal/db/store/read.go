package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// each visits the checked records of a bucket that is keyed by entry ID, and counts those that are in
// it. It lays the journal or the backlog over them instead of filing that, so that a server starts on a full disk.
func (s *Store) each(name []byte, visit func(id uint64, payload []byte) error) (filed int64, err error) {
	err = s.viewAsItIs(func(tx reading) error {
		unfiled, err := s.unfiled(tx.Tx, name)
		if err != nil {
			return err
		}
		ids := slices.Sorted(maps.Keys(unfiled))
		visitUnfiled := func(last uint64) (err error) {
			for ; err == nil && len(ids) > 0 && ids[0] <= last; ids = ids[1:] {
				if payload := unfiled[ids[0]]; payload != nil {
					err = visit(ids[0], payload)
				}
			}
			return err
		}
		err = tx.records(name).each(func(key, record []byte) error {
			payload, err := unseal(key, record)
			if err != nil {
				return s.damagedRecord(name, key, err)
			}
			filed++
			id := binary.BigEndian.Uint64(key)
			_, isOutdated := unfiled[id]
			if err := visitUnfiled(id); err != nil || isOutdated {
				return err
			}
			return visit(id, payload)
		})
		if err != nil {
			return err
		}
		return visitUnfiled(math.MaxUint64)
	})
	return filed, err
}

// Entries visits every encoded entry in the order of IDs. It lies in the file's map, so keep only copies.
func (s *Store) Entries(visit func(id uint64, entry string) error) error {
	found, err := s.each(entriesBucket, func(id uint64, payload []byte) error {
		return visit(id, borrow(payload))
	})
	if err == nil && found != s.counts.Entries {
		err = s.damaged(fmt.Errorf("it holds %d entries instead of %d", found, s.counts.Entries))
	}
	return err
}

// Leases returns every lease by its entry's ID.
func (s *Store) Leases() (map[uint64]Lease, error) {
	leases := map[uint64]Lease{}
	_, err := s.each(leasesBucket, func(id uint64, payload []byte) (err error) {
		leases[id], err = decodeLease(payload)
		return s.damaged(err)
	})
	return leases, err
}

// Changes visits the log from the first revision above after, as far as it
// has not been trimmed. A long visit delays the reuse of free pages.
func (s *Store) Changes(after uint64, visit func(Change) error) error {
	return s.changes(logBucket, numberKey(after+1), visit)
}

// ChangesFrom is like Changes, but starts at one change of a revision.
func (s *Store) ChangesFrom(revision uint64, index uint32, visit func(Change) error) error {
	return s.changes(logBucket, Change{Revision: revision, Index: index}.key(), visit)
}

func (s *Store) changes(name, from []byte, visit func(Change) error) error {
	return s.view(func(tx reading) error {
		cursor := tx.records(name)
		for key, record := cursor.Seek(from); key != nil; key, record = cursor.Next() {
			change, err := decodeChange(key, record)
			if err != nil {
				return s.damagedRecord(name, key, err)
			}
			if err := visit(change); err != nil {
				return err
			}
		}
		return nil
	})
}

// Check reads what Entries and Leases do not: the log, the versions kept from
// it, and the file's own structure. It returns the number of changes in the log.
func (s *Store) Check() (changes int64, err error) {
	if s.lostHeader {
		return 0, s.damaged(errors.New("one of its two headers is unreadable; it still starts, but may lack its last commit"))
	}
	var last Change
	err = s.Changes(0, func(change Change) error {
		mayFollow := change.Revision == last.Revision+1 || change.Revision > last.Revision && change.Revision <= s.state.Restored+1
		next := change.Revision == last.Revision && change.Index == last.Index+1 ||
			change.Index == 0 && (changes == 0 || mayFollow)
		if !next || change.CSN <= last.CSN {
			return s.damaged(fmt.Errorf("its log has a gap, or a CSN that does not rise, at revision %d", change.Revision))
		}
		last = change
		changes++
		return nil
	})
	if err != nil {
		return 0, err
	}
	expected := s.counts.LogChanges + int64(len(*s.lap.Load().changes.Load()))
	if changes != expected || changes > 0 && (max(last.Revision, s.state.Restored) != s.state.Revision || last.CSN != s.state.CSN) {
		return 0, s.damaged(fmt.Errorf("its log does not hold %d changes up to revision %d", expected, s.state.Revision))
	}
	if err := s.changes(versionsBucket, nil, func(Change) error { return nil }); err != nil {
		return 0, err
	}
	return changes, s.view(func(tx reading) error {
		if err := s.checkOptional(tx.Tx); err != nil {
			return err
		}
		var faults []error
		for fault := range tx.Check() {
			faults = append(faults, fault)
		}
		return s.damaged(errors.Join(faults[:min(len(faults), 10)]...))
	})
}
