package tree

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"example.com/muster/internal/model"
	"example.com/muster/schema"
)

// postings is the equality index of every user attribute, entryUUID and creatorsName. It
// has no pointers, so the garbage collector never scans it. A collision of
// hashes only adds a candidate that the filter then rejects.
//
// A change flips one entry's bit under one hash. Flips gather in a journal, which is then sorted
// into a run. So a write copies no path of a tree, wherever its hashes fall.
type postings struct {
	schema *schema.Schema
	seed   maphash.Seed
	runs   runs
	// journal holds the flips that are in no run. Clones share its array and only append.
	journal []flip
	// lastID is the highest that has had a flip.
	lastID uint64
	// repeats counts an entry's further values with the same hash, under the repeatKey.
	repeats *btree.Map[string, int]
}

type flip struct {
	id   uint64
	hash uint32
}

const journalSize = 512

func isIndexed(t *schema.AttributeType) bool {
	return !t.Operational() || t.Name() == "entryUUID" || t.Name() == "creatorsName"
}

func (p *postings) clone() *postings {
	clone := *p
	clone.repeats = Fork(p.repeats)
	return &clone
}

func (p *postings) hash(t *schema.AttributeType, key string) uint32 {
	return uint32(maphash.String(p.seed, key) ^ maphash.String(p.seed, t.Name())>>32)
}

func (p *postings) appendHashes(dst []uint32, description string, values schema.Values) []uint32 {
	name, _, _ := strings.Cut(description, ";")
	if t := p.schema.AttributeType(name); isIndexed(t) {
		for value := range values.All() {
			for key := range p.schema.IndexKeys(t, value) {
				dst = append(dst, p.hash(t, key))
			}
			if shown := model.WithoutCredentials(name, value); shown != value { // so that others find what they see
				for key := range p.schema.IndexKeys(t, shown) {
					dst = append(dst, p.hash(t, key))
				}
			}
		}
	}
	return dst
}

func repeatKey(hash uint32, id uint64) string {
	return string(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, id), hash))
}

// repeat reports false if there was no repeat to take away.
func (p *postings) repeat(hash uint32, id uint64, step int) bool {
	if step < 0 && p.repeats.Len() == 0 {
		return false
	}
	key := repeatKey(hash, id)
	count, _ := p.repeats.Get(key)
	if count += step; count > 0 {
		p.repeats.Set(key, count)
	} else if count == 0 {
		p.repeats.Delete(key)
	}
	return count >= 0
}

func (p *postings) update(id uint64, removed, added schema.Entry) {
	hashes := make([]uint32, 0, 8)
	for name, values := range removed.Attributes() {
		for _, hash := range p.appendHashes(hashes, name, values) {
			if !p.repeat(hash, id, -1) {
				p.note(flip{id, hash})
			}
		}
	}

	// Only so many of the journal's last flips can be this entry's.
	own := journalSize
	if id > p.lastID {
		own, p.lastID = 0, id
	}
	for name, values := range added.Attributes() {
		for _, hash := range p.appendHashes(hashes, name, values) {
			if p.holds(flip{id, hash}, own) {
				p.repeat(hash, id, +1)
			} else {
				p.note(flip{id, hash})
				own++
			}
		}
	}
}

// holds reports whether a bit is set. It looks at only the last few of the journal.
func (p *postings) holds(f flip, few int) bool {
	isSet := p.runs.holds(f.hash, f.id)
	for _, earlier := range p.journal[max(0, len(p.journal)-few):] {
		if earlier == f {
			isSet = !isSet
		}
	}
	return isSet
}

func (p *postings) note(f flip) {
	if len(p.journal) == cap(p.journal) {
		p.flush()
	}
	p.journal = append(p.journal, f)
}

func (p *postings) flush() {
	flipped := make([]posting, 0, journalSize)
	for _, f := range p.journal {
		flipped = append(flipped, postingOf(f.hash, f.id))
	}
	slices.SortFunc(flipped, func(a, b posting) int { return cmp.Compare(a.key, b.key) })
	p.runs = p.runs.with(combine(flipped[:0], flipped, nil), p.lastID)
	p.journal = make([]flip, 0, journalSize)
}

// appendIDs adds the entries filed under the key, unless that makes more than
// limit. Some may have lost the value or be gone.
func (p *postings) appendIDs(ids []uint64, t *schema.AttributeType, key string, limit int) ([]uint64, bool) {
	hash := p.hash(t, key)
	for _, f := range p.journal {
		if f.hash == hash {
			ids = append(ids, f.id)
		}
	}
	for block := range p.runs.under(hash) {
		for held := block.bits; held != 0; held &= held - 1 {
			ids = append(ids, block.firstID()+uint64(bits.TrailingZeros64(held)))
		}
		if len(ids) > limit {
			break
		}
	}
	return ids, len(ids) <= limit
}
