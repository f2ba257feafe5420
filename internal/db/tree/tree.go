package tree

import (
	"cmp"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/tidwall/btree"

	"example.com/muster/internal/model"
	"example.com/muster/schema"
)

// degree keeps B-tree nodes small: each write copies a path of them.
const degree = 16

// Node is an entry in a tree. It is immutable.
type Node struct {
	schema.Entry
	// ID lasts through renames, and rises in the order of adding.
	ID uint64
	// Flaw is nil but for a replicated entry that a client could not have written.
	Flaw *Flaw

	// plain remembers the result of IsPlain, once somebody has asked.
	plain atomic.Int32
}

// IsPlain reports whether an entry is no document, and has no value that is kept
// from any of its readers. Most are, and a search then need not look into them.
func (t *Tree) IsPlain(n *Node) bool {
	const yes, no = 1, -1
	if known := n.plain.Load(); known != 0 {
		return known == yes
	}
	if t.IsDocument(n) || !model.IsPlain(n.Entry) {
		n.plain.Store(no)
		return false
	}
	n.plain.Store(yes)
	return true
}

// Class returns the entry's structuralObjectClass.
func (n *Node) Class() string { return n.Operational().First("structuralObjectClass") }

// IsDynamic reports whether the entry has a lease (RFC 2589).
func (n *Node) IsDynamic() bool { return n.Values("objectClass").Contains("dynamicObject") }

// Tree is one state of the directory.
type Tree struct {
	Schema *schema.Schema
	*Layout
	// Index is what the Rules make of the entries.
	Index Index

	byKey    names
	byID     IDMap[Node]
	postings *postings // nil until IndexValues
	grants   grants
	tallies  tallies
	flawed   *btree.Map[string, *Node]
}

// New returns an empty tree. Call Fill on it, or else Swap entries in and then
// call IndexValues.
func New(s *schema.Schema, layout *Layout, index Index) *Tree {
	return &Tree{
		Schema: s, Layout: layout, Index: index,
		byKey:  newNames(),
		grants: newGrants(), tallies: newTallies(), flawed: btree.NewMap[string, *Node](degree),
	}
}

// CompareNames orders entries as a Walk does, parents first.
func CompareNames(a, b *Node) int { return strings.Compare(a.DN.Key(), b.DN.Key()) }

// Clone returns a tree that can be changed while others read t, which must
// never change again. Of t's clones, only the latest may be used.
func (t *Tree) Clone() *Tree {
	clone := t.Scratch()
	clone.postings = t.postings.clone()
	return clone
}

// Branch is a clone that may be used beside the later ones.
func (t *Tree) Branch() *Tree {
	branch := t.Clone()
	branch.postings.journal = append(make([]flip, 0, journalSize), t.postings.journal...)
	return branch
}

// Scratch is a clone without the equality index. Anyone may make one at any time.
func (t *Tree) Scratch() *Tree {
	clone := *t
	clone.Index, clone.byKey, clone.byID, clone.postings = t.Index.Clone(), t.byKey.clone(), t.byID.Clone(), nil
	clone.grants, clone.flawed = t.grants.clone(), Fork(t.flawed)
	clone.tallies = t.tallies.clone()
	return &clone
}

// Fork copies a B-tree that will never change again. Unlike Copy it writes
// nothing to the original, so any goroutine may call it. Nil stays nil.
func Fork[K cmp.Ordered, V any](original *btree.Map[K, V]) *btree.Map[K, V] {
	if original == nil {
		return nil
	}
	header := *original
	return header.Copy()
}

// Len returns the number of entries.
func (t *Tree) Len() int { return t.byID.Len() }

// Get returns the entry of that name, or nil.
func (t *Tree) Get(dn schema.DN) *Node { return t.byKey.get(dn.Key()) }

// Named is Get for a name as a client wrote it. It allocates nothing, but may miss an entry whose name is unusual.
func (t *Tree) Named(text string) *Node {
	key, ok := schema.AppendPlainKey(make([]byte, 0, 128), text)
	if !ok {
		return nil
	}
	return t.byKey.get(unsafe.String(&key[0], len(key)))
}

// ByID returns the entry with that ID, or nil.
func (t *Tree) ByID(id uint64) *Node { return t.byID.Get(id) }

// All yields the entries in the order of their IDs.
func (t *Tree) All(yield func(*Node) bool) { t.byID.All(yield) }

// HasChildren reports whether any entry is below dn.
func (t *Tree) HasChildren(dn schema.DN) bool {
	w := t.walkBelow(dn)
	return w.step() != nil
}

// Swap puts after in the place of before. Either may be nil; if neither is,
// they have the same name and ID. Parents must come before their children and
// go after them. It reports whether a DNS answer may have changed.
func (t *Tree) Swap(before, after *Node) bool {
	if after == nil {
		t.byKey.delete(before.DN.Key())
	} else {
		t.byKey.set(after)
	}
	return t.index(before, after)
}

// index is the rest of a Swap.
func (t *Tree) index(before, after *Node) bool {
	id := cmp.Or(before, after).ID
	t.byID.Set(id, after)
	removed, added := Difference(before, after)
	if t.postings != nil {
		t.postings.update(id, removed, added)
	}
	t.grants.update(t, before, after, removed, added)
	t.tallies.update(t, before, after)
	t.trackFlaw(before, after)
	return t.Index.Update(t, before, after)
}

// Difference returns the values that went and came between two states of an
// entry, each under the name that it had. A missing state gives the zero Entry.
func Difference(before, after *Node) (removed, added schema.Entry) {
	if before != nil {
		removed = before.Entry
	}
	if after != nil {
		added = after.Entry
	}
	return removed.Without(added), added.Without(removed)
}
