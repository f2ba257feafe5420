package store

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// backupStep is about how many bytes of history one read transaction copies. A
// long transaction would stall a write that has to grow bbolt's map.
const backupStep = 256 << 10

// Capture is one state of the store on its way into a backup. Until Release
// the log is not trimmed, so the history up to that state stays as it is.
type Capture struct {
	store    *Store
	taken    time.Time
	revision uint64
	// small holds the records of all buckets but the entries, the history and its indexes.
	small []byte
	spool *os.File
}

// Capture fixes the present state. Only the goroutine that writes may call it.
func (s *Store) Capture() (*Capture, error) {
	if err := s.endLap(); err != nil {
		return nil, err
	}
	c := &Capture{store: s, taken: time.Now(), revision: s.state.Revision}
	err := s.view(func(tx reading) error {
		return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
			if mayHoldApart(name) || isOneOf(name, floorsBucket, indexBucket, renamesBucket) {
				return nil
			}
			return bucket.ForEach(func(key, value []byte) error {
				c.small = rawRecord{name, key, value}.appendTo(c.small)
				return nil
			})
		})
	})
	if err != nil {
		return nil, err
	}
	// Without a name the file goes with its descriptor, even if the process is killed.
	path := s.path + ".spool"
	if c.spool, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil {
		return nil, errors.Join(err, c.spool.Close())
	}
	s.captures.Add(1)
	return c, nil
}

// Release lets trimming go on, and discards the backup unless Spool returned it.
func (c *Capture) Release() {
	c.store.captures.Add(-1)
	if c.spool != nil {
		_ = c.spool.Close() // nobody will read it
	}
}

// Spool writes the backup beside further commits, and returns it as a file
// without a name. The caller gives the captured state's entries in the order of IDs.
func (c *Capture) Spool(ctx context.Context, entries []EntryEffect) (*os.File, error) {
	buffered := bufio.NewWriterSize(c.spool, backupStep)
	out, err := startArchive(buffered, c.taken)
	if err != nil {
		return nil, err
	}
	if err := c.writeRecords(ctx, out, entries); err != nil {
		return nil, err
	}
	if err := errors.Join(out.Close(), buffered.Flush()); err != nil {
		return nil, err
	}
	if _, err := c.spool.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	spool := c.spool
	c.spool = nil
	return spool, nil
}

func (c *Capture) writeRecords(ctx context.Context, out io.Writer, entries []EntryEffect) error {
	if _, err := out.Write(c.small); err != nil {
		return err
	}
	var value, encoded []byte
	for _, effect := range entries {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		key := numberKey(effect.ID)
		value = seal(key, effect.appendTo(value[:0]))
		encoded = rawRecord{entriesBucket, key, value}.appendTo(encoded[:0])
		if _, err := out.Write(encoded); err != nil {
			return err
		}
	}
	if err := c.copyBucket(ctx, out, logBucket, numberKey(c.revision+1)); err != nil {
		return err
	}
	if err := c.copyBucket(ctx, out, versionsBucket, nil); err != nil {
		return err
	}
	return c.copyBucket(ctx, out, floorsBucket, nil)
}

// copyBucket copies the records with keys below end; all of them if end is nil.
func (c *Capture) copyBucket(ctx context.Context, out io.Writer, name, end []byte) error {
	var from, step []byte
	for ctx.Err() == nil {
		step = step[:0]
		err := c.store.view(func(tx reading) error {
			if tx.Bucket(name) == nil {
				return nil
			}
			cursor := tx.records(name)
			key, value := cursor.Seek(from)
			for ; key != nil && (end == nil || bytes.Compare(key, end) < 0) && len(step) < backupStep; key, value = cursor.Next() {
				if _, err := unseal(key, value); err != nil {
					return c.store.damaged(err)
				}
				step = rawRecord{name, key, value}.appendTo(step)
				from = slices.Concat(key, []byte{0}) // the least key above this one
			}
			return nil
		})
		if err != nil || len(step) == 0 {
			return err
		}
		if _, err := out.Write(step); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}
