package tree

import (
	"cmp"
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

func comparePostings(a, b posting) int {
	if a.hash != b.hash {
		return cmp.Compare(a.hash, b.hash)
	}
	return cmp.Compare(a.id, b.id)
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
func (t *Tree) IndexValues() {
	less := func(a, b posting) bool { return comparePostings(a, b) < 0 }
	p := &postings{t.Schema, maphash.MakeSeed(), btree.NewBTreeGOptions(less, btree.Options{Degree: degree, NoLocks: true})}
	all := make([]posting, 0, t.Len()*16)
	for node := range t.All {
		all = p.appendAll(all, node.Entry, node.ID)
	}
	slices.SortFunc(all, comparePostings)
	for i, item := range all {
		if i+1 < len(all) && comparePostings(item, all[i+1]) == 0 {
			all[i+1].count += item.count
		} else {
			p.items.Load(item)
		}
	}
	t.postings = p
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
