package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"example.com/muster/schema"
)

// bbolt has one writer, so a large revision in one transaction would keep all
// others waiting. It is staged in parts instead, between other commits, and a
// small commit adopts them. The parts are then a backlog, which is filed in
// steps. Later commits queue behind it, and a reader waits for what was queued
// when it came. So the buckets always hold the effects in their order.

// BacklogStep is about how many bytes one transaction files.
const BacklogStep = 256 << 10

type backlog struct {
	// queued and filed count batches since the store was opened.
	queued, filed atomic.Uint64
	// writing is held for a commit and for a step, which any reader may take.
	writing sync.Mutex
	// stepping comes first for a step, so that a commit never waits for more than one.
	stepping sync.Mutex
}

// HasBacklog reports whether there are commits to file, which Trim does first.
func (s *Store) HasBacklog() bool { return s.backlog.filed.Load() < s.backlog.queued.Load() }

func dropStaged(tx *bolt.Tx) error {
	if err := tx.DeleteBucket(stagedBucket); !errors.Is(err, bolterrors.ErrBucketNotFound) {
		return err
	}
	return nil
}

// stage appends a batch to the staged ones. Only its state is stored at once.
func (s *Store) stage(tx *bolt.Tx, batch *Batch, tally *counts) error {
	if batch.IsPart && batch.State.Parts == 1 { // any others are a lost leader's
		if err := dropStaged(tx); err != nil {
			return err
		}
	}
	staged, err := tx.CreateBucketIfNotExists(stagedBucket)
	if err != nil {
		return err
	}
	if batch.Adopts {
		tally.Adopted = Mark{batch.State.Revision, batch.State.Serial}
	}
	number := uint64(1)
	if last, _ := staged.Cursor().Last(); last != nil {
		number += binary.BigEndian.Uint64(last)
	}
	if err := putOrDelete(staged, numberKey(number), batch.Encode()); err != nil {
		return err
	}
	return applyMeta(tx, batch)
}

// noteQueued follows the commit of a batch.
func (s *Store) noteQueued(batch *Batch) {
	if batch.Adopts {
		s.backlog.queued.Add(uint64(s.state.Parts) + 1)
	} else if s.HasBacklog() {
		s.backlog.queued.Add(1)
	}
}

// Parts visits those that have been staged and not yet adopted.
func (s *Store) Parts(known *schema.Schema, visit func(*Batch) error) error {
	for number := 1; number <= s.state.Parts; number++ {
		var part *Batch
		err := s.view(func(tx reading) error {
			key := numberKey(uint64(number))
			payload, err := unseal(key, tx.Bucket(stagedBucket).Get(key))
			if err == nil {
				part, err = DecodeBatch(known, payload)
			}
			return s.damaged(err)
		})
		if err == nil {
			err = visit(part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// catchUp files all that has been committed so far.
func (s *Store) catchUp() error {
	for goal := s.backlog.queued.Load(); s.backlog.filed.Load() < goal; {
		if _, err := s.FileBacklog(); err != nil {
			return err
		}
	}
	return nil
}

// FileBacklog files some of the backlog, if there is one, and reports whether there is more.
func (s *Store) FileBacklog() (more bool, err error) {
	s.backlog.stepping.Lock()
	defer s.backlog.stepping.Unlock()
	s.backlog.writing.Lock()
	defer s.backlog.writing.Unlock()
	if !s.HasBacklog() {
		return false, nil
	}
	var filed uint64
	err = s.update(s.db.Load(), func(tx *bolt.Tx, tally *counts) (err error) {
		filed, err = s.fileSome(tx, tally)
		return err
	})
	if err == nil {
		s.backlog.filed.Add(filed)
	}
	return s.HasBacklog(), err
}

func (s *Store) fileSome(tx *bolt.Tx, tally *counts) (filed uint64, err error) {
	staged := tx.Bucket(stagedBucket)
	var keys [][]byte // gathered first: a cursor skips after a delete
	cursor, size := staged.Cursor(), 0
	key, record := cursor.First()
	for ; key != nil && size < BacklogStep; key, record = cursor.Next() {
		if err := s.file(tx, key, record, tally); err != nil {
			return 0, err
		}
		keys, size = append(keys, key), size+len(record)
	}
	if key == nil {
		tally.Adopted = Mark{}
		return uint64(len(keys)), dropStaged(tx)
	}
	return uint64(len(keys)), deleteAll(staged, keys)
}

func (s *Store) decodeStaged(key, record []byte) (*Batch, error) {
	payload, err := unseal(key, record)
	if err != nil {
		return nil, s.damaged(err)
	}
	batch, err := decodeBatch(payload)
	return batch, s.damaged(err)
}

// unfiled returns by ID the payloads that the journal or the backlog has for the entries or the leases; nil for a removal.
func (s *Store) unfiled(tx *bolt.Tx, name []byte) (map[uint64][]byte, error) {
	payloads := map[uint64][]byte{}
	var room scratch
	take := func(batch *Batch) {
		if bytes.Equal(name, leasesBucket) {
			for _, effect := range batch.Leases {
				payloads[effect.ID] = effect.payload()
			}
			return
		}
		for _, effect := range batch.Entries {
			payloads[effect.ID] = effect.payload(&room)
		}
	}

	for _, batch := range s.lap.Load().batches {
		take(batch)
	}
	staged := tx.Bucket(stagedBucket)
	if staged == nil || !s.HasBacklog() {
		return payloads, nil
	}
	return payloads, staged.ForEach(func(key, record []byte) error {
		batch, err := s.decodeStaged(key, record)
		if err == nil {
			take(batch)
		}
		return err
	})
}

func (s *Store) file(tx *bolt.Tx, key, record []byte, tally *counts) error {
	batch, err := s.decodeStaged(key, record)
	if err != nil {
		return err
	}
	for i := 0; batch.IsPart && i < len(batch.Log); i++ {
		batch.Log[i].Revision, batch.Log[i].Serial = tally.Adopted.Revision, tally.Adopted.Serial
	}
	return s.applyEffects(tx, batch, tally)
}
