package store

import (
	"bytes"
	"sort"

	bolt "go.etcd.io/bbolt"
)

// reading is a read transaction, with the end of the log that is only in the journal.
type reading struct {
	*bolt.Tx
	journaled []Change
}

// records returns a cursor of a bucket. That of the log goes on into the journal's changes.
func (r reading) records(name []byte) *records {
	cursor := recordsIn(r.Tx, name)
	if bytes.Equal(name, logBucket) {
		cursor.tail = r.journaled
	}
	return cursor
}

// records is a cursor that also finds those that are stored apart.
type records struct {
	cursor *bolt.Cursor
	// tail follows the bucket's last record. The cursor is at tail[at], or in the bucket if at is negative.
	tail []Change
	at   int
}

func recordsIn(tx *bolt.Tx, name []byte) *records { return recordsOf(tx.Bucket(name)) }

func recordsOf(bucket *bolt.Bucket) *records { return &records{cursor: bucket.Cursor()} }

func (r *records) inBucket(key, value []byte) (_, record []byte) {
	r.at = -1
	if key != nil && value == nil {
		if own := r.cursor.Bucket().Bucket(key); own != nil {
			return key, own.Get(apartKey)
		}
	}
	return key, value
}

func (r *records) inTail(at int) (key, record []byte) {
	r.at = at
	if at >= len(r.tail) {
		return nil, nil
	}
	key = r.tail[at].key()
	return key, seal(key, r.tail[at].encode())
}

// forward takes what a step towards the bucket's end has found.
func (r *records) forward(key, value []byte) (_, record []byte) {
	if key == nil {
		return r.inTail(0)
	}
	return r.inBucket(key, value)
}

// before returns the record before tail[at].
func (r *records) before(at int) (key, record []byte) {
	if at == 0 {
		return r.inBucket(r.cursor.Last())
	}
	return r.inTail(at - 1)
}

func (r *records) First() (key, record []byte) { return r.forward(r.cursor.First()) }
func (r *records) Last() (key, record []byte)  { return r.before(len(r.tail)) }

func (r *records) Next() (key, record []byte) {
	if r.at < 0 {
		return r.forward(r.cursor.Next())
	}
	return r.inTail(r.at + 1)
}

func (r *records) Prev() (key, record []byte) {
	if r.at < 0 {
		return r.inBucket(r.cursor.Prev())
	}
	return r.before(r.at)
}

func (r *records) Seek(from []byte) (key, record []byte) {
	if key, value := r.cursor.Seek(from); key != nil {
		return r.inBucket(key, value)
	}
	return r.inTail(sort.Search(len(r.tail), func(i int) bool { return bytes.Compare(r.tail[i].key(), from) >= 0 }))
}

func (r *records) each(visit func(key, record []byte) error) error {
	for key, record := r.First(); key != nil; key, record = r.Next() {
		if err := visit(key, record); err != nil {
			return err
		}
	}
	return nil
}
