package tree

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"example.com/muster/schema"
)

// posting says that an entry holds count values with this hash. It has no
// pointers, so the garbage collector never scans the index; a collision only
// adds a candidate that the filter then rejects.
type posting struct {
	hash, count uint32
	id          uint64
}

// postings is the equality index of every user attribute, and of entryUUID.
type postings struct {
	schema *schema.Schema
	seed   maphash.Seed
	items  *btree.BTreeG[posting]
}

func isIndexed(t *schema.AttributeType) bool { return !t.Operational() || t.Name() == "entryUUID" }

func (p *postings) clone() *postings { return &postings{p.schema, p.seed, p.items.Copy()} }

func (p *postings) hash(t *schema.AttributeType, key string) uint32 {
	return uint32(maphash.Comparable(p.seed, [2]string{t.Name(), key}))
}

func (p *postings) appendAll(dst []posting, entry schema.Entry, id uint64) []posting {
	for description, values := range entry.Attributes() {
		name, _, _ := strings.Cut(description, ";")
		t := p.schema.AttributeType(name)
		if !isIndexed(t) {
			continue
		}
		for value := range values.All() {
			for key := range p.schema.IndexKeys(t, value) {
				dst = append(dst, posting{p.hash(t, key), 1, id})
			}
		}
	}
	return dst
}

// IndexValues builds the equality index, which Swap keeps current from then
// on. Building it at once is several times faster than entry by entry.
func (t *Tree) IndexValues() { t.postings = newPostings(t.Schema, slices.Collect(t.All)) }

// newPostings takes nodes in the order of their IDs.
func newPostings(s *schema.Schema, nodes []*Node) *postings {
	less := func(a, b posting) bool { return a.hash < b.hash || a.hash == b.hash && a.id < b.id }
	p := &postings{s, maphash.MakeSeed(), btree.NewBTreeGOptions(less, btree.Options{Degree: degree, NoLocks: true})}
	// A hash and a position in one number sort much faster than postings do.
	pairs := make([]uint64, 0, len(nodes)*16)
	var own []posting
	for position, node := range nodes {
		own = p.appendAll(own[:0], node.Entry, node.ID)
		for _, item := range own {
			pairs = append(pairs, uint64(item.hash)<<32|uint64(position))
		}
	}
	slices.Sort(pairs)
	count := uint32(0)
	for i, pair := range pairs {
		if count++; i+1 == len(pairs) || pairs[i+1] != pair {
			p.items.Load(posting{uint32(pair >> 32), count, nodes[uint32(pair)].ID})
			count = 0
		}
	}
	return p
}

func (p *postings) update(id uint64, removed, added schema.Entry) {
	for _, item := range p.appendAll(nil, removed, id) {
		if held, _ := p.items.Delete(item); held.count > 1 {
			held.count--
			p.items.Set(held)
		}
	}
	for _, item := range p.appendAll(nil, added, id) {
		if held, existed := p.items.Set(item); existed {
			held.count++
			p.items.Set(held)
		}
	}
}

// appendIDs adds the entries filed under the key, unless that makes more than limit.
func (p *postings) appendIDs(ids []uint64, t *schema.AttributeType, key string, limit int) ([]uint64, bool) {
	hash := p.hash(t, key)
	p.items.Ascend(posting{hash: hash}, func(item posting) bool {
		if item.hash == hash {
			ids = append(ids, item.id)
		}
		return item.hash == hash && len(ids) <= limit
	})
	return ids, len(ids) <= limit
}
