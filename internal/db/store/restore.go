package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// unpackStep is about how many bytes one transaction holds in memory.
const unpackStep = 8 << 20

// Restore makes the store of a data directory that has none from a backup. It
// unpacks into a directory of its own and gives that to prepare, with the time
// of the backup. The store appears only if prepare succeeds.
func Restore(ctx context.Context, dir string, backup io.Reader, prepare func(draftDir string, taken time.Time) error) error {
	archive, err := openArchive(backup)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock, err := lockDirectory(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	path := filepath.Join(dir, fileName)
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s already holds a store: restore into another directory, or move %s and any %s away", dir, fileName, journalName)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := checkNoJournal(dir); err != nil {
		return err
	}
	draftDir := path + ".restoring"
	if err := os.RemoveAll(draftDir); err != nil { // left by a restore that was killed
		return err
	}
	if err := os.Mkdir(draftDir, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(draftDir)
	draft := filepath.Join(draftDir, fileName)
	if err := unpack(ctx, archive, draft); err != nil {
		return err
	}
	if err := prepare(draftDir, archive.taken); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, err := os.Lstat(filepath.Join(draftDir, journalName)); err == nil { // Close leaves what it cannot file
		return fmt.Errorf("cannot finish the store in %s: its disk is full or has failed", dir)
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return lock.Sync()
}

func unpack(ctx context.Context, archive *archiveReader, path string) error {
	options := boltOptions(false)
	options.NoSync = true
	db, err := bolt.Open(path, 0o600, options)
	if err != nil {
		return err
	}
	for more := true; more && err == nil; {
		err = db.Update(func(tx *bolt.Tx) (err error) {
			more, err = unpackSome(tx, archive)
			return errors.Join(err, context.Cause(ctx))
		})
	}
	return errors.Join(err, db.Sync(), db.Close())
}

func unpackSome(tx *bolt.Tx, archive *archiveReader) (more bool, err error) {
	for _, name := range append(slices.Clip(allBuckets), floorsBucket) { // an empty one has no record in the backup
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return false, err
		}
	}
	for size := 0; size < unpackStep; {
		record, err := archive.next()
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		if bytes.Equal(record.bucket, stagedBucket) { // a node that joins may yet be told to adopt the parts
			if _, err := tx.CreateBucketIfNotExists(stagedBucket); err != nil {
				return false, err
			}
		}
		if tx.Bucket(record.bucket) == nil {
			return false, unreadableBackup(errors.New("a record belongs to no bucket"))
		}
		if err := record.putInto(tx); err != nil {
			return false, unreadableBackup(err)
		}
		size += cap(record.key) + cap(record.value)
	}
	return true, nil
}
