package tree

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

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

// IsDynamic reports whether the entry has a lease (RFC 2589).
func (n *Node) IsDynamic() bool { return n.Values("objectClass").Contains("dynamicObject") }

// Tree is one state of the directory.
type Tree struct {
	Schema *schema.Schema
	*Layout
	// Index is what the Rules make of the entries.
	Index Index

	byKey    *btree.Map[string, *Node]
	byID     *btree.Map[uint64, *Node]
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
		byKey: btree.NewMap[string, *Node](degree), byID: btree.NewMap[uint64, *Node](degree),
		grants: newGrants(), tallies: newTallies(), flawed: btree.NewMap[string, *Node](degree),
	}
}

// Fill puts stored entries, given in the order of their IDs, into an empty tree.
func (t *Tree) Fill(nodes []*Node) error {
	indexed := make(chan *postings, 1)
	go func() { indexed <- newPostings(t.Schema, nodes) }()
	sorted := slices.Clone(nodes)
	slices.SortFunc(sorted, CompareNames)
	for i, node := range sorted {
		switch {
		case i > 0 && node.DN.Equal(sorted[i-1].DN):
			return fmt.Errorf("the store holds two entries named %s", node.DN)
		// In this order a parent comes directly before its child, or encloses what does.
		case i == 0 && !node.DN.Equal(t.Suffix), i > 0 && !sorted[i-1].DN.Within(node.DN.Parent()), !node.DN.Within(t.Suffix):
			return fmt.Errorf("the store holds %s without its parent", node.DN)
		}
		t.Swap(nil, node)
	}
	t.postings = <-indexed
	return nil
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
	clone.Index, clone.byKey, clone.byID, clone.postings = t.Index.Clone(), Fork(t.byKey), Fork(t.byID), nil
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
func (t *Tree) Get(dn schema.DN) *Node {
	node, _ := t.byKey.Get(dn.Key())
	return node
}

// ByID returns the entry with that ID, or nil.
func (t *Tree) ByID(id uint64) *Node {
	node, _ := t.byID.Get(id)
	return node
}

// All yields the entries in the order of their IDs.
func (t *Tree) All(yield func(*Node) bool) {
	t.byID.Scan(func(_ uint64, node *Node) bool { return yield(node) })
}

// HasChildren reports whether any entry is below dn.
func (t *Tree) HasChildren(dn schema.DN) (found bool) {
	t.byKey.Ascend(dn.Key()+"\x00", func(key string, _ *Node) bool {
		found = strings.HasPrefix(key, dn.Key())
		return false
	})
	return found
}

// Swap puts after in the place of before. Either may be nil; if neither is,
// they have the same name and ID. Parents must come before their children and
// go after them. It reports whether a DNS answer may have changed.
func (t *Tree) Swap(before, after *Node) bool {
	if after == nil {
		t.byKey.Delete(before.DN.Key())
		t.byID.Delete(before.ID)
	} else {
		t.byKey.Set(after.DN.Key(), after)
		t.byID.Set(after.ID, after)
	}
	removed, added := Difference(before, after)
	id := cmp.Or(before, after).ID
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
