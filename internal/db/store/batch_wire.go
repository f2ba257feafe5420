package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"example.com/muster/internal/util/memo"
	"example.com/muster/internal/wire/ber"
	"example.com/muster/schema"
)

// batchHeader is the part of a batch that is JSON on its way between nodes.
type batchHeader struct {
	Format   int       `json:"format"`
	Base     uint64    `json:"base"`
	State    State     `json:"state"`
	Settings *Settings `json:"settings,omitempty"`
	Purge    []string  `json:"purge,omitempty"`
	IsPart   bool      `json:"part,omitzero"`
	Adopts   bool      `json:"adopts,omitzero"`
}

// format is the oldest that holds the batch, so that nodes can be upgraded one by one.
func (b *Batch) format() int {
	if b.Purge != nil || b.IsPart || b.Adopts || b.IsTerse {
		return 3
	}
	return 2
}

// maxSize is ample for the encoded batch, unless it has Settings or a Purge.
func (b *Batch) maxSize() int {
	size := 1024 + 64*len(b.Leases)
	for position := range b.State.Replica.All {
		size += 512 + len(position.Cookie) + len(position.Dropped) + 2*len(position.Above)
	}
	for i := range b.Log {
		size += b.Log[i].maxSize() + b.Entries[i].size() + 64
	}
	return size
}

// Encode returns the batch as the cluster's log and the journal carry it.
func (b *Batch) Encode() []byte { return b.appendTo(make([]byte, 0, b.maxSize())) }

func (b *Batch) appendTo(out []byte) []byte {
	header, _ := json.Marshal(batchHeader{b.format(), b.Base, b.State, b.Settings, b.Purge, b.IsPart, b.Adopts}) // nothing in it can fail
	out = append(ber.AppendHeader(out, ber.OctetString, len(header)), header...)
	out = ber.AppendInt(out, ber.Integer, int64(len(b.Leases)))
	for _, effect := range b.Leases {
		out = ber.AppendString(ber.AppendInt(out, ber.Integer, int64(effect.ID)), ber.OctetString, string(effect.encode()))
	}
	for i := range b.Log {
		effect, key := &b.Entries[i], b.Log[i].key()
		out = ber.AppendBool(ber.AppendInt(out, ber.Integer, int64(effect.ID)), ber.Boolean, effect.IsNew)
		before, size := len(out), effect.size()
		out = effect.appendTo(ber.AppendHeader(out, ber.OctetString, size))
		if b.IsTerse && effect.IsNew && string(out[len(out)-size:]) == b.Log[i].Added {
			out = ber.AppendHeader(out[:before], ber.OctetString, 0)
		}

		var mark int
		out, mark = ber.Begin(out, ber.OctetString)
		out = append(out, key...)
		start := len(out)
		out = b.Log[i].appendTo(out)
		out = ber.End(binary.BigEndian.AppendUint32(out, checksum(key, out[start:])), mark)
	}
	return out
}

// DecodeBatch reverses Encode.
func DecodeBatch(s *schema.Schema, encoded []byte) (*Batch, error) {
	b, err := decodeBatch(encoded)
	if err != nil {
		return nil, err
	}
	for i := range b.Entries {
		effect := &b.Entries[i]
		if effect.stored == "" {
			continue
		}
		entry, err := s.DecodeEntry(effect.stored)
		if err != nil {
			return nil, err
		}
		// Copies, or an entry would keep the whole batch in memory.
		effect.Entry, effect.Flaw, effect.stored = new(entry.Compact()), strings.Clone(effect.stored[entry.BERSize():]), ""
	}
	return b, nil
}

// decodeBatch leaves the entries as they are stored, and in the memory of encoded.
func decodeBatch(encoded []byte) (*Batch, error) {
	var (
		fault  error
		header batchHeader
	)
	d := ber.NewDecoder(borrow(encoded), &fault)
	if err := json.Unmarshal([]byte(d.String(ber.OctetString)), &header); err != nil {
		return nil, err
	}
	if header.Format > Format {
		return nil, fmt.Errorf("the cluster writes format %d, but this Muster reads only up to format %d: run a newer Muster", header.Format, Format)
	}
	b := &Batch{Base: header.Base, State: header.State, Settings: header.Settings, Purge: header.Purge, IsPart: header.IsPart, Adopts: header.Adopts}
	b.IsTerse = header.Format >= 3
	for count := d.Int(ber.Integer); count > 0 && fault == nil; count-- {
		id := uint64(d.Int(ber.Integer))
		lease, err := decodeLease([]byte(d.String(ber.OctetString)))
		b.Leases, fault = append(b.Leases, LeaseEffect{id, lease}), errors.Join(fault, err)
	}
	for d.More() {
		effect := EntryEffect{ID: uint64(d.Int(ber.Integer)), IsNew: d.Bool(ber.Boolean), stored: d.String(ber.OctetString)}
		record := memo.Bytes(d.String(ber.OctetString))
		if len(record) < changeKeySize {
			return nil, errors.New("a change is cut short")
		}
		change, err := decodeChange(record[:changeKeySize], record[changeKeySize:])
		if effect.IsNew && effect.stored == "" {
			effect.stored = change.Added
		}
		b.Entries, b.Log, fault = append(b.Entries, effect), append(b.Log, change), errors.Join(fault, err)
	}
	return b, fault
}
