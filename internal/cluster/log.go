package cluster

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	bolt "go.etcd.io/bbolt"

	"example.com/muster/internal/db/disk"
	"example.com/muster/internal/wire/ber"
)

// saltKey holds, beside Raft's term and vote, the salt of the journal's lap.
var saltKey = []byte("MusterJournal")

// logStore is Raft's log: a bbolt file, and a journal with the latest entries.
type logStore struct {
	mu     sync.RWMutex // guards file: shared to use it, exclusive to reopen it
	file   *raftboltdb.BoltStore
	path   string
	writes logWrites

	// journal is used only within writes.
	journal disk.Journal
	// recent holds its entries, which directly follow the file's. It is replaced, or grows.
	recent atomic.Pointer[[]*raft.Log]
}

// recover takes over what a node that was killed has left in the journal.
func (l *logStore) recover() error {
	var recent []*raft.Log
	l.recent.Store(&recent)
	salt, _ := l.file.GetUint64(saltKey) // 0 if there has been none
	if salt == 0 {
		return nil
	}
	payloads, err := l.journal.Recover(disk.Salt(salt))
	if err != nil {
		return err
	}
	for _, payload := range payloads {
		if recent, err = decodeEntries(recent, payload); err != nil {
			return err
		}
	}
	last, err := l.file.LastIndex() // a checkpoint stores the entries before the next salt
	recent = slices.DeleteFunc(recent, func(entry *raft.Log) bool { return entry.Index <= last })
	return err
}

func appendEntries(dst []byte, entries []*raft.Log) []byte {
	for _, entry := range entries {
		for _, number := range [...]uint64{entry.Index, entry.Term, uint64(entry.Type)} {
			dst = ber.AppendInt(dst, ber.Integer, int64(number))
		}
		dst = append(ber.AppendHeader(dst, ber.OctetString, len(entry.Data)), entry.Data...)
	}
	return dst
}

func decodeEntries(entries []*raft.Log, payload []byte) (_ []*raft.Log, err error) {
	for d := ber.NewDecoder(string(payload), &err); d.More(); {
		index, term, kind := d.Int(ber.Integer), d.Int(ber.Integer), d.Int(ber.Integer)
		entries = append(entries, &raft.Log{Index: uint64(index), Term: uint64(term), Type: raft.LogType(kind), Data: []byte(d.String(ber.OctetString))})
	}
	return entries, err
}

// checkpoint files the journal's entries and further ones, and begins the lap with that salt.
func (l *logStore) checkpoint(further []*raft.Log, next disk.Salt) error {
	if entries := slices.Concat(*l.recent.Load(), further); len(entries) > 0 {
		if err := l.file.StoreLogs(entries); err != nil {
			return err
		}
	}
	l.recent.Store(new([]*raft.Log))
	if salt, _ := l.file.GetUint64(saltKey); disk.Salt(salt) != next {
		if err := l.file.SetUint64(saltKey, uint64(next)); err != nil {
			return err
		}
	}
	l.journal.Begin(next)
	return nil
}

// scrub opens the file by itself, since a BoltStore does not give out its pages.
func (l *logStore) scrub(reopen func() (*raftboltdb.BoltStore, error), purges uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writes.do(func() error { return l.checkpoint(nil, 0) }); err != nil {
		return err
	}
	if err := l.file.Close(); err != nil {
		return err
	}
	scrubbing := l.writes.do(func() error { return errors.Join(zeroDropped(l.path), l.journal.Erase()) })
	file, err := reopen() // in any case, since Raft panics at an entry that it cannot read
	if err != nil {
		return errors.Join(scrubbing, err)
	}
	l.file = file
	return l.writes.do(func() error { return file.SetUint64(scrubbedKey, purges) })
}

func zeroDropped(path string) error {
	db, err := bolt.Open(path, 0o600, logOptions())
	if err != nil {
		return err
	}
	// After another commit neither of the file's headers leads to the dropped entries.
	if err = db.Update(func(*bolt.Tx) error { return nil }); err == nil {
		err = disk.ZeroFreePages(db)
	}
	return errors.Join(err, db.Close())
}

func (l *logStore) use() (release func()) {
	l.mu.RLock()
	return l.mu.RUnlock
}

// These look at the recent entries first, which are in the file before they leave.

func (l *logStore) FirstIndex() (uint64, error) {
	defer l.use()()
	recent := *l.recent.Load()
	first, err := l.file.FirstIndex()
	if first == 0 && len(recent) > 0 {
		first = recent[0].Index
	}
	return first, err
}

func (l *logStore) LastIndex() (uint64, error) {
	defer l.use()()
	return l.lastIndex()
}

func (l *logStore) lastIndex() (uint64, error) {
	if recent := *l.recent.Load(); len(recent) > 0 {
		return recent[len(recent)-1].Index, nil
	}
	return l.file.LastIndex()
}

func (l *logStore) GetLog(index uint64, into *raft.Log) error {
	defer l.use()()
	if recent := *l.recent.Load(); len(recent) > 0 && index >= recent[0].Index && index-recent[0].Index < uint64(len(recent)) {
		*into = *recent[index-recent[0].Index]
		return nil
	}
	return l.file.GetLog(index, into)
}

func (l *logStore) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *logStore) StoreLogs(entries []*raft.Log) error {
	defer l.use()()
	return l.writes.do(func() error {
		if !l.fitsJournal(entries) {
			next, err := l.journal.Prepare()
			if err != nil {
				return err
			}
			return l.checkpoint(entries, next)
		}
		if err := l.journal.Append(func(dst []byte) []byte { return appendEntries(dst, entries) }); err != nil {
			return err
		}
		recent := *l.recent.Load()
		for _, entry := range entries {
			recent = append(recent, new(*entry)) // Raft's own is part of a future, which would stay in memory
		}
		l.recent.Store(&recent)
		return nil
	})
}

// fitsJournal is false after a snapshot has left a gap.
func (l *logStore) fitsJournal(entries []*raft.Log) bool {
	last, err := l.lastIndex()
	size := 0
	for i, entry := range entries {
		if entry.Index != last+1+uint64(i) {
			return false
		}
		size += len(entry.Data) + 64
	}
	return err == nil && l.journal.Takes(size)
}

func (l *logStore) DeleteRange(first, last uint64) error {
	defer l.use()()
	return l.writes.do(func() error {
		if err := l.checkpoint(nil, 0); err != nil { // or a start would bring them back
			return err
		}
		return l.file.DeleteRange(first, last)
	})
}

func (l *logStore) Set(key, value []byte) error {
	defer l.use()()
	return l.writes.do(func() error { return l.file.Set(key, value) })
}

func (l *logStore) Get(key []byte) ([]byte, error) {
	defer l.use()()
	return l.file.Get(key)
}

func (l *logStore) SetUint64(key []byte, value uint64) error {
	defer l.use()()
	err := l.writes.do(func() error { return l.file.SetUint64(key, value) })
	if string(key) == "CurrentTerm" { // Raft would panic. A node that stores no vote and no entry may forget a term
		return nil
	}
	return err
}

func (l *logStore) GetUint64(key []byte) (uint64, error) {
	defer l.use()()
	return l.file.GetUint64(key)
}

func (l *logStore) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writes.do(func() error { return l.checkpoint(nil, 0) }) == nil { // or else the next start recovers it
		_ = l.journal.Remove() // nothing refers to it
	}
	return errors.Join(l.journal.Close(), l.file.Close())
}
