package store

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// bbolt leaves up to four values in a page however large they are, and writes
// them all again, to a run of free pages, when one changes. So a large entry or
// change is stored apart, as the only value of a bucket that has its key.

const apartFrom, apartSinceFormat = 64 << 10, 3

var apartKey = []byte{0}

func isOneOf(name []byte, buckets ...[]byte) bool {
	return slices.ContainsFunc(buckets, func(bucket []byte) bool { return bytes.Equal(name, bucket) })
}

func mayHoldApart(name []byte) bool { return isOneOf(name, entriesBucket, logBucket, versionsBucket) }

func (r rawRecord) putInto(tx *bolt.Tx) error {
	if mayHoldApart(r.bucket) {
		return putSealed(appendBucket(tx, r.bucket), r.key, r.value)
	}
	return appendBucket(tx, r.bucket).Put(r.key, r.value)
}

// storeRecord is putOrDelete for a bucket that mayHoldApart.
func storeRecord(bucket *bolt.Bucket, key, payload []byte) error {
	if len(payload) == 0 {
		return deleteRecord(bucket, key)
	}
	return putSealed(bucket, key, seal(key, payload))
}

func putSealed(bucket *bolt.Bucket, key, record []byte) error {
	if len(record) < apartFrom || !storesApart(bucket.Tx()) {
		if err := bucket.Put(key, record); !errors.Is(err, bolterrors.ErrIncompatibleValue) {
			return err
		}
		return errors.Join(bucket.DeleteBucket(key), bucket.Put(key, record))
	}
	if err := deleteRecord(bucket, key); err != nil {
		return err
	}
	own, err := bucket.CreateBucket(key)
	if err != nil {
		return err
	}
	return own.Put(apartKey, record)
}

func storesApart(tx *bolt.Tx) bool {
	format, _ := strconv.Atoi(string(tx.Bucket(metaBucket).Get(formatKey))) // a new file has none yet
	return format >= apartSinceFormat
}

func deleteRecord(bucket *bolt.Bucket, key []byte) error {
	if err := bucket.Delete(key); !errors.Is(err, bolterrors.ErrIncompatibleValue) {
		return err
	}
	return bucket.DeleteBucket(key)
}
