package disk

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"
)

// A record is the lap's salt, the length of a payload, that payload, padding, and a checksum.
// It fills whole blocks, so that a torn write cannot reach the record before.
const (
	blockSize                = 4096
	headerSize, checksumSize = 8 + 4, 4

	// JournalSize is the most bytes of a lap. The file always has this size, so that one which was cut short is noticed.
	JournalSize = 1 << 20
	// maxPayload is the size beyond which writing it twice would cost more than it saves.
	maxPayload = 256 << 10
)

// ErrCutShort is the error for a journal that has lost its end, as by a copy that did not finish.
var ErrCutShort = errors.New("is cut short")

// Salt tells the records of one lap from what earlier laps have left, and from
// values that look like a record. It is 0 for no lap.
type Salt uint64

func (s Salt) appendTo(dst []byte) []byte { return binary.BigEndian.AppendUint64(dst, uint64(s)) }

// Journal is a file of the writes since a checkpoint. Each lap overwrites the one before from
// the start, so a sync has no metadata to store. One goroutine at a time may use it.
type Journal struct {
	Path string

	// file is nil until Prepare.
	file *os.File
	// lap is 0 unless records may be added, at end.
	lap    Salt
	end    int64
	buffer []byte
}

// Prepare returns the salt for a next lap, or 0 if the file cannot be made just now. Its error is that of a sync.
func (j *Journal) Prepare() (Salt, error) {
	if j.file == nil {
		if made, err := j.create(); !made {
			return 0, err
		}
	}
	var random [8]byte
	_, _ = rand.Read(random[:]) // which never fails
	return Salt(binary.BigEndian.Uint64(random[:]) | 1), nil
}

func (j *Journal) create() (made bool, syncErr error) {
	dir, err := os.Open(filepath.Dir(j.Path))
	if err == nil {
		defer dir.Close()
		j.file, err = os.OpenFile(j.Path, os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err == nil {
		err = j.file.Truncate(JournalSize)
	}
	if err != nil { // there is no room, or no descriptor
		_ = j.Close() // nothing was written
		return false, nil
	}
	syncErr = errors.Join(j.file.Sync(), dir.Sync())
	return syncErr == nil, syncErr
}

// Begin starts the lap whose salt a checkpoint has stored, or none for 0.
func (j *Journal) Begin(lap Salt) { j.lap, j.end = lap, 0 }

func recordSize(payload int) int {
	return (headerSize + payload + checksumSize + blockSize - 1) / blockSize * blockSize
}

// Takes reports whether a payload of up to that size should be appended. If not, it is time for a checkpoint.
func (j *Journal) Takes(size int) bool {
	return j.lap != 0 && size <= maxPayload && j.end+int64(recordSize(size)) <= JournalSize
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum covers the record's place too, so that it cannot pass for another.
func checksum(at int64, record []byte) uint32 { return crc32.Update(uint32(at), castagnoli, record) }

// Append returns once the payload that encode appends is durable.
func (j *Journal) Append(encode func(dst []byte) []byte) error {
	record := encode(append(j.lap.appendTo(j.buffer[:0]), 0, 0, 0, 0))
	length := len(record) - headerSize
	binary.BigEndian.PutUint32(record[8:], uint32(length))
	record = append(record, make([]byte, recordSize(length)-checksumSize-len(record))...)
	j.buffer = binary.BigEndian.AppendUint32(record, checksum(j.end, record))

	if _, err := j.file.WriteAt(j.buffer, j.end); err != nil {
		return err
	}
	if err := syncData(j.file); err != nil {
		return err
	}
	j.end += int64(len(j.buffer))
	return nil
}

// Read returns the payloads of a lap.
func (j *Journal) Read(lap Salt) (payloads [][]byte, err error) {
	content, err := os.ReadFile(j.Path)
	if err != nil {
		return nil, err
	}
	if len(content) < JournalSize {
		return nil, fmt.Errorf("%s %w", j.Path, ErrCutShort)
	}
	end := 0
	for payload := payloadAt(content, lap, end); payload != nil; payload = payloadAt(content, lap, end) {
		payloads = append(payloads, payload)
		end += recordSize(len(payload))
	}
	// Each record was synced before the next was written, so a crash tears only the last.
	for at := end + blockSize; at < len(content); at += blockSize {
		if payloadAt(content, lap, at) != nil {
			return nil, fmt.Errorf("%s is damaged: its record at byte %d is unreadable", j.Path, end)
		}
	}
	return payloads, nil
}

// Recover is Read for one who will build on the lap, whose last record may be only in the kernel's cache.
// Nothing can be added to that lap, since its salt may be in a torn record.
func (j *Journal) Recover(lap Salt) ([][]byte, error) {
	payloads, err := j.Read(lap)
	if err != nil {
		return nil, err
	}
	return payloads, rewrite(j.Path, math.MaxInt64, nil)
}

// payloadAt returns nil unless a whole record of the lap starts there.
func payloadAt(content []byte, lap Salt, at int) []byte {
	record := content[at:]
	if len(record) < blockSize || !bytes.HasPrefix(record, lap.appendTo(nil)) {
		return nil
	}
	length := int(binary.BigEndian.Uint32(record[8:]))
	end := recordSize(length) - checksumSize
	if end+checksumSize > len(record) || binary.BigEndian.Uint32(record[end:]) != checksum(int64(at), record[:end]) {
		return nil
	}
	return record[headerSize:][:length]
}

// Erase overwrites the file and removes it, if there is one. No lap may be under way.
func (j *Journal) Erase() error {
	if err := rewrite(j.Path, math.MaxInt64, func(content []byte) { clear(content) }); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return j.Remove()
}

// Remove is Erase without the overwriting.
func (j *Journal) Remove() error {
	err := os.Remove(j.Path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, j.Close())
}

// Close leaves the file as it is.
func (j *Journal) Close() error {
	file := j.file
	j.file, j.lap = nil, 0
	if file == nil {
		return nil
	}
	return file.Close()
}
