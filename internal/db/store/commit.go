package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"strconv"

	bolt "go.etcd.io/bbolt"

	"example.com/muster/schema"
)

// Batch is the effects of some commands, to be made durable together.
type Batch struct {
	// Base is the revision that the commands were evaluated on.
	Base  uint64
	State State
	// Settings, if set, replaces the stored ones.
	Settings *Settings
	// Upgrade says that the batch brings the store up to the present Format.
	Upgrade bool
	Entries []EntryEffect
	Leases  []LeaseEffect
	Log     []Change
	// Purge holds the UUIDs of the entries whose history loses its values.
	Purge []string
	// IsPart sets the effects aside, as number State.Parts of a large revision.
	// A later batch that Adopts them commits them all, under its revision and serial.
	IsPart, Adopts bool
	// IsTerse has Encode leave out a new entry that its change holds anyway. Format 2 cannot.
	IsTerse bool
}

// EntryEffect stores an entry, or removes it if Entry is nil.
type EntryEffect struct {
	ID    uint64
	Entry *schema.Entry
	IsNew bool
	// Flaw is BER that is stored, and read back, after the entry.
	Flaw string

	// stored stands for Entry and Flaw in a batch that was decoded without a schema.
	stored string
}

func (e *EntryEffect) size() int {
	if e.Entry == nil {
		return len(e.stored)
	}
	return e.Entry.BERSize() + len(e.Flaw)
}

func (e *EntryEffect) appendTo(dst []byte) []byte {
	if e.Entry == nil {
		return append(dst, e.stored...)
	}
	return append(e.Entry.AppendBER(dst), e.Flaw...)
}

// payload returns nil for a removal.
func (e *EntryEffect) payload(room *scratch) []byte {
	if e.size() == 0 {
		return nil
	}
	return e.appendTo(room.take(e.size()))
}

// LeaseEffect stores an entry's lease, or removes it if Lease is zero.
type LeaseEffect struct {
	ID uint64
	Lease
}

// payload returns nil for a removal.
func (e LeaseEffect) payload() []byte {
	if e.TTL > 0 {
		return e.encode()
	}
	return nil
}

// ErrStale refuses a batch that was evaluated on another revision.
var ErrStale = errors.New("the batch is based on a stale revision")

// Commit makes the whole batch durable, or none of it. If it closes Failed, nobody knows which.
// The store may keep the batch, which must not change afterwards.
func (s *Store) Commit(batch *Batch) error {
	if batch.Base != s.state.Revision {
		return ErrStale
	}
	if batch.IsPart || batch.Purge != nil {
		if err := s.catchUp(); err != nil {
			return err
		}
	}
	s.backlog.writing.Lock()
	defer s.backlog.writing.Unlock()
	if err := s.write(batch); err != nil {
		return err
	}
	s.noteQueued(batch)
	s.state = batch.State
	if batch.Settings != nil {
		s.settings = *batch.Settings
	}
	if batch.Upgrade || batch.Purge != nil {
		s.format = Format
	}
	return nil
}

func (s *Store) write(batch *Batch) error {
	if s.fitsJournal(batch) {
		if done, err := s.appendToJournal(batch); done || err != nil {
			return err
		}
	}
	write := s.apply
	if batch.IsPart || batch.Adopts || s.HasBacklog() {
		write = s.stage
	}
	return s.checkpoint(s.nextSalt(), func(tx *bolt.Tx, tally *counts) error { return write(tx, batch, tally) })
}

// update runs a transaction that keeps the counts in step.
func (s *Store) update(db *bolt.DB, write func(*bolt.Tx, *counts) error) (err error) {
	if err := s.Err(); err != nil {
		return err
	}
	defer s.catchDamage(&err, debug.SetPanicOnFault(true))
	s.borrowScratch()
	defer s.returnScratch()
	tally, reachedFile := s.counts, false
	err = db.Update(func(tx *bolt.Tx) error {
		if err := write(tx, &tally); err != nil {
			return err
		}
		err := putJSON(tx.Bucket(metaBucket), countsKey, tally)
		reachedFile = err == nil
		db.NoFreelistSync = skipsFreelist(tx)
		return err
	})
	if reachedFile {
		s.noteFailure(err)
	}
	if err != nil {
		return fmt.Errorf("cannot store the change: %w", err)
	}
	s.counts, s.owesFreelist = tally, db.NoFreelistSync
	return nil
}

// maxListedPages bounds the list of free pages that a commit writes.
const maxListedPages = 4096

// skipsFreelist reports whether the list is too long for bbolt to copy and write whole at each commit. A short one
// is worth it: without one, a start and each write that a full disk refuses walk the file. Earlier formats need it.
func skipsFreelist(tx *bolt.Tx) bool {
	stats := tx.DB().Stats()
	return stats.FreePageN+stats.PendingPageN > maxListedPages && storesApart(tx)
}

// appendBucket returns a bucket whose keys mostly rise, so its pages can be filled.
func appendBucket(tx *bolt.Tx, name []byte) *bolt.Bucket {
	bucket := tx.Bucket(name)
	bucket.FillPercent = 0.9
	return bucket
}

// putOrDelete deletes when there is no payload.
func putOrDelete(bucket *bolt.Bucket, key, payload []byte) error {
	if len(payload) == 0 {
		return bucket.Delete(key)
	}
	return bucket.Put(key, seal(key, payload))
}

func (s *Store) apply(tx *bolt.Tx, batch *Batch, tally *counts) error {
	if s.state.Parts > 0 && batch.State.Parts == 0 {
		if err := dropStaged(tx); err != nil {
			return err
		}
	}
	if err := s.applyEffects(tx, batch, tally); err != nil {
		return err
	}
	if err := purge(tx, batch.Purge, tally); err != nil {
		return err
	}
	return applyMeta(tx, batch)
}

func (s *Store) applyEffects(tx *bolt.Tx, batch *Batch, tally *counts) error {
	entries, leases, log := appendBucket(tx, entriesBucket), appendBucket(tx, leasesBucket), appendBucket(tx, logBucket)
	for _, effect := range batch.Entries {
		payload := effect.payload(s.scratch)
		if payload == nil {
			tally.Entries--
		} else if effect.IsNew {
			tally.Entries++
		}
		if err := storeRecord(entries, numberKey(effect.ID), payload); err != nil {
			return err
		}
	}
	for _, effect := range batch.Leases {
		if err := putOrDelete(leases, numberKey(effect.ID), effect.payload()); err != nil {
			return err
		}
	}
	for _, change := range batch.Log {
		payload := change.appendTo(s.scratch.take(change.maxSize()))
		if err := storeRecord(log, change.key(), payload); err != nil {
			return err
		}
		tally.LogChanges++
		tally.LogBytes += int64(len(payload) + checksumSize)
		s.noteLogged(len(payload) + checksumSize)
	}
	return nil
}

func applyMeta(tx *bolt.Tx, batch *Batch) error {
	if batch.Upgrade || batch.Purge != nil {
		if err := tx.Bucket(metaBucket).Put(formatKey, []byte(strconv.Itoa(Format))); err != nil {
			return err
		}
	}
	if batch.Settings != nil {
		if err := putJSON(tx.Bucket(metaBucket), settingsKey, *batch.Settings); err != nil {
			return err
		}
	}
	return putJSON(tx.Bucket(metaBucket), stateKey, batch.State)
}

// Create makes the file of a new store from a first batch, which has Settings
// and no Log. The file appears whole or not at all.
func (s *Store) Create(first *Batch) error {
	draft := s.path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	options := boltOptions(false)
	options.NoSync = true
	db, err := bolt.Open(draft, 0o600, options)
	if err == nil {
		err = errors.Join(s.fill(db, first), db.Sync(), db.Close())
	}
	if err == nil {
		err = os.Rename(draft, s.path)
	}
	if err != nil {
		_ = os.Remove(draft) // the first error says more
		return err
	}
	return errors.Join(s.lock.Sync(), s.openFile(false))
}

func (s *Store) fill(db *bolt.DB, first *Batch) error {
	err := s.update(db, func(tx *bolt.Tx, tally *counts) error {
		for _, name := range allBuckets {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		tally.LogFloor = first.State.CSN
		return s.apply(tx, &Batch{State: first.State, Settings: first.Settings, Upgrade: true, Leases: first.Leases}, tally)
	})
	// bbolt holds a transaction's pages in memory, so a large load takes several.
	const entriesPerTransaction = 2000
	for chunk := range slices.Chunk(first.Entries, entriesPerTransaction) {
		if err != nil {
			break
		}
		err = s.update(db, func(tx *bolt.Tx, tally *counts) error {
			return s.apply(tx, &Batch{State: first.State, Entries: chunk}, tally)
		})
	}
	return err
}
