package store

import (
	"fmt"
	"os"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
)

// A transaction of bbolt costs two syncs and a copy of each page on its paths, however little it
// holds. So a small batch goes only to the journal, and stays in memory. A checkpoint files a
// lap of those in one transaction. Any other commit is a checkpoint too, and begins the next lap.

// maxJournaled is the size beyond which writing a batch twice would cost more than it saves.
const maxJournaled = 256 << 10

// lap is the batches that are in the journal, and not yet in the buckets.
type lap struct {
	// Only the goroutine that writes uses these. isOpen lets it add to a lap that it has begun.
	batches  []*Batch
	logBytes int64
	isOpen   bool

	// changes is their log, which only grows.
	changes atomic.Pointer[[]Change]
	// filedBy is the ID of the transaction that files them, or 0.
	filedBy atomic.Int64
}

// newLap makes room for so many changes.
func newLap(isOpen bool, changes int) *lap {
	l := &lap{isOpen: isOpen}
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
	if !isPlain || len(batch.Entries) != len(batch.Log) || !s.lap.Load().isOpen || s.HasBacklog() {
		return false
	}
	size := batch.maxSize()
	return size <= maxJournaled && s.journal.end+int64(recordSize(size)) <= journalSize
}

// appendToJournal reports false if there was no room on the disk, which the file's free pages may yet have.
func (s *Store) appendToJournal(batch *Batch) (done bool, err error) {
	if err := s.Err(); err != nil {
		return false, err
	}
	err = s.journal.append(s.counts.Journal, batch)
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
func (s *Store) nextSalt() salt {
	if s.format < Format { // an earlier release would open the file, and miss the journal
		return 0
	}
	if s.journal.file == nil && s.Err() == nil {
		file, err := os.OpenFile(s.journal.path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return 0
		}
		s.journal.file = file
		s.noteFailure(s.lock.Sync())
	}
	return newSalt()
}

// checkpoint files the lap in one transaction with what write does, and begins the next.
func (s *Store) checkpoint(next salt, write func(*bolt.Tx, *counts) error) error {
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
	s.journal.end = 0
	s.lap.Store(newLap(next != 0, len(*l.changes.Load())*9/8))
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

// recoverLap takes over what a server that was killed has left in the journal. Nothing is added
// to that lap, since the salt has been in a record that may be torn.
func (s *Store) recoverLap(readOnly bool) error {
	if s.counts.Journal == 0 {
		return nil
	}
	encoded, err := s.journal.read(s.counts.Journal)
	if err != nil {
		return err
	}
	for _, record := range encoded {
		batch, err := decodeBatch(record)
		if err != nil {
			return fmt.Errorf("%s is damaged: %w", s.journal.path, err)
		}
		s.lap.Load().add(batch)
		s.state = batch.State
	}
	if readOnly {
		return nil
	}
	return rewrite(s.journal.path, journalSize, nil) // its last record may be only in the kernel's cache
}
