package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// place is where a change is, or would be, in the log.
type place struct {
	revision uint64
	index    uint32
}

func placeOf(key []byte) place {
	return place{binary.BigEndian.Uint64(key), binary.BigEndian.Uint32(key[8:])}
}

func (p place) key() []byte { return binary.BigEndian.AppendUint32(numberKey(p.revision), p.index) }
func (p place) next() place { return place{p.revision, p.index + 1} }

func (p place) isBefore(other place) bool {
	return cmp.Or(cmp.Compare(p.revision, other.revision), cmp.Compare(p.index, other.index)) < 0
}

// span is the places from one up to, but without, another.
type span struct{ from, to place }

func appendSpan(spans []span, next span) []span {
	if last := len(spans) - 1; last >= 0 && spans[last].to == next.from {
		spans[last].to = next.to
		return spans
	}
	return append(spans, next)
}

// Reader reads some revisions of the log, a chunk at a time, and holds nothing open in between.
type Reader struct {
	store *Store
	spans []span
	// wanted is nil for every change.
	wanted   map[term]bool
	hasNames bool

	// kept are the entries whose kept versions count as the log's beginning. Next
	// has come to gap.to, but for the versions in gap of those in behind.
	kept, behind []string
	gap          span
	resume, end  place
}

// Read returns the revisions from first to last: those changes that the lookup picks, or all if it is nil.
func (s *Store) Read(first, last uint64, lookup *Lookup) (*Reader, error) {
	whole := span{place{first, 0}, place{last, math.MaxUint32}}
	r := &Reader{store: s, gap: span{to: whole.from}, end: whole.to}
	if lookup == nil || s.names == nil {
		r.spans = []span{whole}
		return r, nil
	}
	r.wanted, r.hasNames = lookup.terms(), lookup.hasNames()
	var postings []uint32
	for t := range r.wanted {
		postings = append(postings, t.posting())
	}
	slices.Sort(postings)
	err := s.view(func(tx reading) (err error) {
		rest := whole
		if index := s.current(tx.Tx, indexBucket); index != nil {
			cursor := index.Cursor()
			for key, record := cursor.Seek(whole.from.key()); key != nil && rest.from.isBefore(rest.to); key, record = cursor.Next() {
				if r.spans, err = appendRuns(r.spans, key, record, postings); err != nil {
					return s.damaged(err)
				}
				rest.from = placeOf(key)
			}
		}
		r.spans = appendSpan(r.spans, rest)
		return nil
	})
	for i, part := range r.spans {
		if part.from.isBefore(whole.from) {
			r.spans[i].from = whole.from
		}
		if whole.to.isBefore(part.to) {
			r.spans[i].to = whole.to
		}
	}
	return r, err
}

// WithVersions has Next take from the kept versions of some entries what the log no longer holds.
func (r *Reader) WithVersions(uuids []string) {
	r.kept = slices.Compact(slices.Sorted(slices.Values(uuids)))
}

// Next returns the next few changes, which may be none, and whether there may be more.
func (r *Reader) Next() (changes []Change, more bool, err error) {
	c := chunk{store: r.store}
	err = r.store.view(func(tx reading) error {
		if err := r.nextVersions(tx, &c); err != nil || c.size > 0 {
			return err
		}
		cursor := tx.records(logBucket)
		for ; len(r.spans) > 0; r.spans = r.spans[1:] {
			part := &r.spans[0]
			for key, record := cursor.Seek(part.from.key()); key != nil && placeOf(key).isBefore(part.to); key, record = cursor.Next() {
				part.from = placeOf(key)
				if c.size >= historyChunk {
					r.gap.to = part.from
					return nil
				}
				if err := c.add(key, record); err != nil {
					return err
				}
			}
		}
		r.kept = nil
		return nil
	})
	return r.picked(c.changes), len(r.spans) > 0 || r.kept != nil, err
}

// nextVersions adds nothing to the chunk once the log holds all that is left to read.
func (r *Reader) nextVersions(tx reading, c *chunk) error {
	for r.kept != nil && c.size < historyChunk {
		if len(r.behind) == 0 {
			start := r.end
			if key, _ := tx.records(logBucket).First(); key != nil && placeOf(key).isBefore(start) {
				start = placeOf(key)
			}
			if !r.gap.to.isBefore(start) {
				return nil
			}
			r.behind, r.resume, r.gap = r.kept, r.gap.to, span{r.gap.to, start}
		}
		cursor, prefix := tx.records(versionsBucket), []byte(r.behind[0])
		key, record := cursor.Seek(slices.Concat(prefix, r.resume.key()))
		for ; len(key) == len(prefix)+changeKeySize && bytes.HasPrefix(key, prefix); key, record = cursor.Next() {
			if r.resume = placeOf(key[len(prefix):]); !r.resume.isBefore(r.gap.to) {
				break
			}
			if c.size >= historyChunk {
				return nil
			}
			if err := c.add(key, record); err != nil {
				return err
			}
		}
		r.behind, r.resume = r.behind[1:], r.gap.from
	}
	return nil
}

// Previous is Next from the other end, the latest change first. It reads no kept versions.
func (r *Reader) Previous() (changes []Change, more bool, err error) {
	c := chunk{store: r.store}
	err = r.store.view(func(tx reading) error {
		cursor := tx.records(logBucket)
		for ; len(r.spans) > 0; r.spans = r.spans[:len(r.spans)-1] {
			part := &r.spans[len(r.spans)-1]
			for key, record := seekBefore(cursor, part.to); key != nil && !placeOf(key).isBefore(part.from); key, record = cursor.Prev() {
				if c.size >= historyChunk {
					return nil
				}
				if err := c.add(key, record); err != nil {
					return err
				}
				part.to = placeOf(key)
			}
		}
		return nil
	})
	return r.picked(c.changes), len(r.spans) > 0, err
}

func seekBefore(cursor *records, end place) (key, record []byte) {
	if key, _ := cursor.Seek(end.key()); key == nil {
		return cursor.Last()
	}
	return cursor.Prev()
}

func (r *Reader) picked(changes []Change) []Change {
	if r.wanted == nil {
		return changes
	}
	names := r.store.names
	if !r.hasNames {
		names = nil
	}
	var terms []term
	return slices.DeleteFunc(changes, func(change Change) bool {
		terms = appendTerms(terms[:0], names, change)
		return !slices.ContainsFunc(terms, func(t term) bool { return r.wanted[t] })
	})
}

// KeptBy returns the UUIDs of the entries whose kept versions the lookup may
// pick. It is not ok if that takes a pass over them all.
func (s *Store) KeptBy(lookup Lookup) (uuids []string, ok bool, err error) {
	if len(lookup.Named)+len(lookup.Below) > 0 {
		return nil, false, nil
	}
	for _, uuid := range lookup.UUIDs { // a key has it as the entry spells it
		uuids = append(uuids, uuid, strings.ToLower(uuid), strings.ToUpper(uuid))
	}
	err = s.view(func(tx reading) error {
		renames := s.current(tx.Tx, renamesBucket)
		if ok = renames != nil || lookup.Vacated == nil; !ok {
			return nil
		}
		for _, dn := range lookup.Vacated {
			cursor, prefix := renames.Cursor(), numberKey(uint64(termOf(vacatedTerm, dn.Key())))
			for key, record := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, record = cursor.Next() {
				if _, err := unseal(key, record); err != nil {
					return s.damagedRecord(renamesBucket, key, err)
				}
				uuids = append(uuids, string(key[len(prefix):len(key)-changeKeySize]))
			}
		}
		return nil
	})
	return uuids, ok, err
}
