package syncrepl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"

	"github.com/google/uuid"

	"example.com/muster/directory"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// slapd's size limit, 500 by default, counts the entries of a refresh, paged or
// not, but not the changes that follow. So a larger tree is read in parts: first
// a cookie, then the entries by ranges of UUIDs, then what changed since the cookie.

const liftLimits = "give the account size=unlimited and time=unlimited in the provider's limits"

// errSizeLimit ends a stream so that the next reads in parts.
var errSizeLimit = errors.New("the refresh is past the provider's size limit")

func isSizeLimit(refusal error) bool { return result.Of(refusal).Code == result.SizeLimitExceeded }

// readParts leaves the cookie in pending, and the entries in parts.
func (s *stream) readParts() (err error) {
	base := s.replica.Base().String()
	if s.id, err = s.conn.send(syncRequest(base, schema.BaseObject, "")); err != nil {
		return err
	}
	if err := s.receiveRefresh(); err != nil {
		return err
	}
	if _, err := s.conn.send(abandonRequest(s.id)); err != nil {
		return err
	}
	s.pending.Entries, s.pending.Present = map[string]*directory.ReplicaEntry{}, nil
	s.parts = map[string]*directory.ReplicaEntry{}
	sample, refusal, err := s.conn.search(entriesRequest(base, schema.WholeSubtree, ""))
	if err != nil || !isSizeLimit(refusal) {
		return cmp.Or(err, refusal, s.keepPart(sample))
	}
	if err := s.readRange(new(big.Int), 128); err != nil {
		return err
	}
	if len(s.parts) <= len(sample) {
		return errNoUUIDs
	}
	return nil
}

var errNoUUIDs = errors.New("the entries are past the provider's size limit, and cannot be searched by entryUUID: " + liftLimits)

// readRange reads the entries whose UUIDs differ from first only in that many low bits.
func (s *stream) readRange(first *big.Int, bits uint) error {
	size := new(big.Int).Lsh(big.NewInt(1), bits)
	last := new(big.Int).Add(first, size)
	last.Sub(last, big.NewInt(1))
	entries, refusal, err := s.conn.search(rangeRequest(s.replica.Base().String(), uuidText(first), uuidText(last)))
	if err != nil || !isSizeLimit(refusal) || bits == 0 {
		return cmp.Or(err, refusal, s.keepPart(entries))
	}
	if err := s.readRange(first, bits-1); err != nil {
		return err
	}
	return s.readRange(new(big.Int).Add(first, size.Rsh(size, 1)), bits-1)
}

func uuidText(n *big.Int) string { return uuid.UUID(n.FillBytes(make([]byte, 16))).String() }

func (s *stream) keepPart(entries []*directory.ReplicaEntry) error {
	for _, entry := range entries {
		if uuidOf(entry) == "" {
			return errNoUUIDs
		}
		if firstValue(entry, "structuralObjectClass") != "glue" { // which a refresh leaves out too
			s.parts[uuidOf(entry)] = entry
		}
	}
	return nil
}

// joinParts makes a complete refresh of the parts and the changes since their cookie.
func (s *stream) joinParts() error {
	p := &s.pending
	for _, entry := range p.Entries {
		if entry != nil && mayHaveChildren(entry) { // if it moved, the parts have its children's old names
			return fmt.Errorf("%s changed while the entries were read in parts: %s", entry.DN, liftLimits)
		}
	}
	maps.DeleteFunc(s.parts, func(id string, _ *directory.ReplicaEntry) bool { return p.Present != nil && !p.Present[id] })
	maps.Copy(s.parts, p.Entries)
	p.Entries, p.Present, s.parts = s.parts, nil, nil
	return nil
}
