package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"

	"example.com/muster/internal/db/disk"
)

// A small batch goes only to the journal. Any other commit is a checkpoint too, and begins the next lap.

// lap is the batches that are in the journal, and not yet in the buckets.
type lap struct {
	// Only the goroutine that writes uses these.
	batches  []*Batch
	logBytes int64

	// changes is their log, which only grows.
	changes atomic.Pointer[[]Change]
	// filedBy is the ID of the transaction that files them, or 0.
	filedBy atomic.Int64
}

// newLap makes room for so many changes.
func newLap(changes int) *lap {
	l := new(lap)
	l.changes.Store(new(make([]Change, 0, changes)))
	return l
}

func (l *lap) add(batch *Batch) {
	l.batches = append(l.batches, batch)
	l.changes.Store(new(append(*l.changes.Load(), batch.Log...)))
	for i := range batch.Log {
		l.logBytes += int64(batch.Log[i].maxSize())
	}
}

// after returns the changes that follow those which a transaction sees. That must have begun
// after the lap was loaded.
func (l *lap) after(tx *bolt.Tx) []Change {
	if filedBy := l.filedBy.Load(); filedBy != 0 && int64(tx.ID()) >= filedBy {
		return nil
	}
	return *l.changes.Load()
}

// fitsJournal reports whether a batch is small, and changes only entries, leases, the log and the state.
func (s *Store) fitsJournal(batch *Batch) bool {
	isPlain := batch.Settings == nil && !batch.Upgrade && batch.Purge == nil && !batch.IsPart && !batch.Adopts && batch.State.Parts == s.state.Parts
	return isPlain && len(batch.Entries) == len(batch.Log) && !s.HasBacklog() && s.journal.Takes(batch.maxSize())
}

// appendToJournal reports false if there was no room on the disk, which the file's free pages may yet have.
func (s *Store) appendToJournal(batch *Batch) (done bool, err error) {
	if err := s.Err(); err != nil {
		return false, err
	}
	err = s.journal.Append(batch.appendTo)
	s.noteFailure(err)
	if s.Err() != nil {
		return false, fmt.Errorf("cannot store the change: %w", err)
	}
	if err == nil {
		s.lap.Load().add(batch)
	}
	return err == nil, nil
}

// nextSalt readies the journal for another lap. It returns 0 if the commits must do without.
func (s *Store) nextSalt() disk.Salt {
	if s.format < Format || s.Err() != nil { // an earlier release would open the file, and miss the journal
		return 0
	}
	next, err := s.journal.Prepare()
	s.noteFailure(err)
	return next
}

// checkpoint files the lap in one transaction with what write does, and begins the next.
func (s *Store) checkpoint(next disk.Salt, write func(*bolt.Tx, *counts) error) error {
	l := s.lap.Load()
	err := s.update(s.db.Load(), func(tx *bolt.Tx, tally *counts) error {
		l.filedBy.Store(int64(tx.ID()))
		tally.Journal = next
		for _, batch := range l.batches {
			if err := s.applyEffects(tx, batch, tally); err != nil {
				return err
			}
		}
		return write(tx, tally)
	})
	if err != nil {
		l.filedBy.Store(0)
		return err
	}
	s.journal.Begin(next)
	s.lap.Store(newLap(len(*l.changes.Load()) * 9 / 8))
	return nil
}

// endLap leaves the file whole without its journal.
func (s *Store) endLap() error {
	s.backlog.writing.Lock()
	defer s.backlog.writing.Unlock()
	if s.counts.Journal == 0 {
		return s.Err() // a commit that has failed may have begun a lap
	}
	return s.checkpoint(0, func(tx *bolt.Tx, _ *counts) error { return putJSON(tx.Bucket(metaBucket), stateKey, s.state) })
}

// recoverLap takes over what a server that was killed has left in the journal.
func (s *Store) recoverLap(readOnly bool) error {
	if s.counts.Journal == 0 {
		return nil
	}
	read := s.journal.Recover
	if readOnly {
		read = s.journal.Read
	}
	payloads, err := read(s.counts.Journal)
	const advice = "%w, and held the last writes before the server was killed: put it back whole, or run truncate -s 1M on it to go on without them"
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf(advice, fmt.Errorf("%s is missing", s.journal.Path))
	case errors.Is(err, disk.ErrCutShort):
		return fmt.Errorf(advice, err)
	}
	for _, payload := range payloads {
		batch, err := decodeBatch(payload)
		if err != nil {
			return fmt.Errorf("%s is damaged: %w", s.journal.Path, err)
		}
		s.lap.Load().add(batch)
		s.state = batch.State
	}
	return err
}

// checkNoJournal comes before a new store, which would overwrite the journal of one that was moved away.
func checkNoJournal(dir string) error {
	path := filepath.Join(dir, journalName)
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s holds the last writes of a %s that is gone: put that back, or take the journal away too", path, fileName)
	}
	return nil
}
