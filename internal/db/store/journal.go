package store

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// The journal is a file of the batches since the last checkpoint. Each lap overwrites the one
// before from the start, which spares a sync the file system's own journal.
//
// A record is the lap's salt, the length of a batch, that batch, padding, and a checksum. It
// fills whole blocks, so that a torn write cannot reach the record before.
const (
	journalName       = "muster.journal"
	journalSize       = 2 << 20
	journalBlock      = 4096
	journalHeaderSize = 8 + 4
)

// salt tells the records of one lap from what earlier laps have left, and from
// values that look like a record. It is 0 for no lap.
type salt uint64

func newSalt() salt {
	var random [8]byte
	_, _ = rand.Read(random[:]) // which never fails
	return salt(binary.BigEndian.Uint64(random[:]) | 1)
}

type journal struct {
	path string
	// file is nil until a lap has begun in this process.
	file *os.File
	// end is where the next record goes.
	end    int64
	buffer []byte
}

func journalIn(dir string) journal { return journal{path: filepath.Join(dir, journalName)} }

func recordSize(batchSize int) int {
	return (journalHeaderSize + batchSize + checksumSize + journalBlock - 1) / journalBlock * journalBlock
}

// append returns once the batch is durable.
func (j *journal) append(lap salt, batch *Batch) error {
	record := append(binary.BigEndian.AppendUint64(j.buffer[:0], uint64(lap)), 0, 0, 0, 0)
	record = batch.appendTo(record)
	length := len(record) - journalHeaderSize
	binary.BigEndian.PutUint32(record[8:], uint32(length))
	record = append(record, make([]byte, recordSize(length)-checksumSize-len(record))...)
	j.buffer = seal(numberKey(uint64(j.end)), record)

	if _, err := j.file.WriteAt(j.buffer, j.end); err != nil {
		return err
	}
	if err := syncData(j.file); err != nil {
		return err
	}
	j.end += int64(len(j.buffer))
	return nil
}

// checkAbsent comes before a new store, which would overwrite the journal of one that was moved away.
func (j journal) checkAbsent() error {
	if _, err := os.Lstat(j.path); err == nil {
		return fmt.Errorf("%s holds the last writes of a %s that is gone: put that back, or take the journal away too", j.path, fileName)
	}
	return nil
}

// read returns the encoded batches of a lap.
func (j *journal) read(lap salt) (batches [][]byte, err error) {
	content, err := os.ReadFile(j.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing, and held the last writes before the server was killed: put it back, or make an empty one to go on without them", j.path)
	}
	if err != nil {
		return nil, err
	}

	end := 0
	for batch := batchAt(content, lap, end); batch != nil; batch = batchAt(content, lap, end) {
		batches = append(batches, batch)
		end += recordSize(len(batch))
	}
	// Each record was synced before the next was written, so a crash tears only the last.
	for at := end + journalBlock; at < len(content); at += journalBlock {
		if batchAt(content, lap, at) != nil {
			return nil, fmt.Errorf("%s is damaged: its record at byte %d is unreadable", j.path, end)
		}
	}
	return batches, nil
}

// batchAt returns nil unless a whole record of the lap starts there.
func batchAt(content []byte, lap salt, at int) []byte {
	record := content[at:]
	if len(record) < journalBlock || !bytes.HasPrefix(record, numberKey(uint64(lap))) {
		return nil
	}
	length := int(binary.BigEndian.Uint32(record[8:]))
	if recordSize(length) > len(record) {
		return nil
	}
	if _, err := unseal(numberKey(uint64(at)), record[:recordSize(length)]); err != nil {
		return nil
	}
	return record[journalHeaderSize:][:length]
}

// erase overwrites the file and removes it, if there is one. No lap may be under way.
func (j *journal) erase() error {
	if err := rewrite(j.path, journalSize, func(content []byte) { clear(content) }); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return j.remove()
}

// remove is erase without the overwriting.
func (j *journal) remove() error {
	err := os.Remove(j.path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, j.close())
}

func (j *journal) close() error {
	file := j.file
	j.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}
