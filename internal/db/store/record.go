package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strconv"
	"time"
	"unsafe"

	"example.com/muster/internal/util/memo"
	"example.com/muster/internal/wire/ber"
	"example.com/muster/schema"
)

const checksumSize = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum covers the key too, so that a record cannot pass for another.
func checksum(key, payload []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, payload)
}

func seal(key, payload []byte) []byte {
	return binary.BigEndian.AppendUint32(payload, checksum(key, payload))
}

func unseal(key, record []byte) ([]byte, error) {
	end := len(record) - checksumSize
	if end < 0 || binary.BigEndian.Uint32(record[end:]) != checksum(key, record[:end]) {
		return nil, errors.New("the checksum does not match")
	}
	return record[:end], nil
}

func numberKey(number uint64) []byte { return binary.BigEndian.AppendUint64(nil, number) }

// Lease is the durable part of an entry's lease. The zero Lease is none.
type Lease struct {
	TTL time.Duration
	End time.Time
}

func (l Lease) encode() []byte {
	return ber.AppendInt(ber.AppendInt(nil, ber.Integer, int64(l.TTL/time.Second)), ber.Integer, l.End.UnixMicro())
}

func decodeLease(payload []byte) (lease Lease, err error) {
	d := ber.NewDecoder(string(payload), &err)
	lease = Lease{time.Duration(d.Int(ber.Integer)) * time.Second, time.UnixMicro(d.Int(ber.Integer))}
	return lease, err
}

// Change is one record of the log: what happened to one entry.
type Change struct {
	// Revision is shared by the changes of one command, and Index orders them.
	Revision uint64
	Index    uint32
	// Serial is the DNS serial once the command has taken effect.
	Serial            uint32
	CSN, UUID, Author string
	// Removed and Added are encoded entries: the old name with the values that
	// went, and the new name with those that came. An add has no Removed, and
	// a delete no Added.
	Removed, Added string
	// Transient changes are forgotten when the log is trimmed.
	Transient bool
	// Audience says who could read the entry then. A record may lack it.
	Audience string
	// Purged says that Removed and Added have lost their values, but for those in purge's list.
	Purged bool
	// CheckFailed tells a deletion by the server's checks from the end of a lease. A record may lack it.
	CheckFailed bool
}

const changeKeySize = 12

func (c Change) place() place       { return place{c.Revision, c.Index} }
func (c Change) key() []byte        { return c.place().key() }
func (c Change) versionKey() []byte { return append([]byte(c.UUID), c.key()...) }

// Entries decodes Removed and Added. One that the change lacks has the root as its name.
func (c Change) Entries(s *schema.Schema) (removed, added schema.Entry, err error) {
	if c.Removed != "" {
		removed, err = s.DecodeEntry(c.Removed)
	}
	if c.Added != "" && err == nil {
		added, err = s.DecodeEntry(c.Added)
	}
	return removed, added, err
}

// Names returns the entry's before and after: "" where it did not exist, or the record is damaged.
func (c Change) Names() (before, after string) { return nameIn(c.Removed), nameIn(c.Added) }

func nameIn(entry string) string {
	if _, length, size, err := ber.Header(entry); err == nil && size+length <= len(entry) {
		return entry[size : size+length]
	}
	return ""
}

// Vacates reports whether the change is a deletion or a rename.
func (c Change) Vacates() bool {
	before, after := c.Names()
	return c.Removed != "" && (c.Added == "" || before != after)
}

// maxSize is ample for the encoded change.
func (c Change) maxSize() int {
	return len(c.Removed) + len(c.Added) + len(c.Author) + len(c.Audience) + 128
}

func (c Change) encode() []byte { return c.appendTo(make([]byte, 0, c.maxSize())) }

func (c Change) appendTo(payload []byte) []byte {
	payload = ber.AppendBool(ber.AppendInt(payload, ber.Integer, int64(c.Serial)), ber.Boolean, c.Transient)
	for _, text := range [...]string{c.CSN, c.UUID, c.Author, c.Removed, c.Added} {
		payload = ber.AppendString(payload, ber.OctetString, text)
	}
	if c.Audience != "" || c.Purged || c.CheckFailed {
		payload = ber.AppendString(payload, ber.OctetString, c.Audience)
	}
	if c.Purged || c.CheckFailed {
		payload = ber.AppendBool(payload, ber.Boolean, c.Purged)
	}
	if c.CheckFailed {
		payload = ber.AppendBool(payload, ber.Boolean, true)
	}
	return payload
}

// payloadOf checks and copies a change's record. All readers of a large one share the copy.
func payloadOf(key, record []byte) (text string, err error) {
	read := func() string {
		var payload []byte
		payload, err = unseal(key, record)
		return string(payload)
	}
	if len(record) < memo.Large {
		text = read()
		return text, err
	}
	const identifying = 128 // bytes, which hold the CSN and the UUID
	text = memo.Shared(read, "record", string(key), string(record[:identifying]), strconv.Itoa(len(record)), string(record[len(record)-checksumSize:]))
	return text, err
}

// decodeChange reads a record whose key ends in a change's key.
func decodeChange(key, record []byte) (Change, error) {
	payload, err := payloadOf(key, record)
	if err != nil {
		return Change{}, err
	}
	return changeOf(key, payload)
}

// peekChange is decodeChange without a copy, so the change is valid only as long as the record.
func peekChange(key, record []byte) (Change, error) {
	payload, err := unseal(key, record)
	if err != nil {
		return Change{}, err
	}
	return changeOf(key, borrow(payload))
}

// borrow returns bytes as a string, which must not outlast them.
func borrow(content []byte) string { return unsafe.String(unsafe.SliceData(content), len(content)) }

func changeOf(key []byte, payload string) (_ Change, err error) {
	key = key[len(key)-changeKeySize:]
	d := ber.NewDecoder(payload, &err)
	c := Change{
		Revision: binary.BigEndian.Uint64(key), Index: binary.BigEndian.Uint32(key[8:]),
		Serial: uint32(d.Int(ber.Integer)), Transient: d.Bool(ber.Boolean),
	}
	for _, text := range [...]*string{&c.CSN, &c.UUID, &c.Author, &c.Removed, &c.Added} {
		*text = d.String(ber.OctetString)
	}
	if d.More() {
		c.Audience = d.String(ber.OctetString)
	}
	c.Purged = d.More() && d.Bool(ber.Boolean)
	c.CheckFailed = d.More() && d.Bool(ber.Boolean)
	return c, err
}
