package store

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// A backup is a line with the store's format, then one gzip stream, whose
// checksum covers the time of the backup and the records of every bucket.
const archiveMagic = "muster backup "

// rawRecord is a key and its sealed value, as a bucket holds them.
type rawRecord struct{ bucket, key, value []byte }

// appendTo writes each field after its length.
func (r rawRecord) appendTo(dst []byte) []byte {
	for _, field := range [...][]byte{r.bucket, r.key, r.value} {
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(field))), field...)
	}
	return dst
}

// startArchive returns the stream that takes the records.
func startArchive(out io.Writer, taken time.Time) (io.WriteCloser, error) {
	if _, err := fmt.Fprintf(out, "%s%d\n", archiveMagic, Format); err != nil {
		return nil, err
	}
	records, err := gzip.NewWriterLevel(out, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	return records, binary.Write(records, binary.BigEndian, taken.UnixMicro())
}

type archiveReader struct {
	taken   time.Time
	records *bufio.Reader
}

func openArchive(backup io.Reader) (*archiveReader, error) {
	in := bufio.NewReader(backup)
	line, err := in.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	number, isBackup := strings.CutPrefix(strings.TrimSuffix(string(line), "\n"), archiveMagic)
	format, err := strconv.Atoi(number)
	if !isBackup || err != nil || format < 1 {
		return nil, errors.New("the file is not a Muster backup")
	}
	if format > Format {
		return nil, fmt.Errorf("the backup has format %d, but this Muster reads only up to format %d: run a newer Muster", format, Format)
	}
	records, err := gzip.NewReader(in)
	if err != nil {
		return nil, unreadableBackup(err)
	}
	var taken int64
	if err := binary.Read(records, binary.BigEndian, &taken); err != nil {
		return nil, unreadableBackup(err)
	}
	return &archiveReader{taken: time.UnixMicro(taken), records: bufio.NewReader(records)}, nil
}

// next returns io.EOF only at the end of a backup whose checksum is right.
func (a *archiveReader) next() (record rawRecord, err error) {
	if _, err := a.records.Peek(1); errors.Is(err, io.EOF) {
		return record, io.EOF
	}
	for _, field := range [...]*[]byte{&record.bucket, &record.key, &record.value} {
		var length uint32
		if err := binary.Read(a.records, binary.BigEndian, &length); err != nil {
			return record, unreadableBackup(err)
		}
		const step = 1 << 20 // it grows with what arrives, since the length may be damaged
		for left := int(length); left > 0; left -= step {
			*field = append(*field, make([]byte, min(left, step))...)
			if _, err := io.ReadFull(a.records, (*field)[len(*field)-min(left, step):]); err != nil {
				return record, unreadableBackup(err)
			}
		}
	}
	return record, nil
}

func unreadableBackup(cause error) error {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return errors.New("the backup is damaged or cut short")
	}
	return fmt.Errorf("the backup is damaged: %w", cause)
}
