package tree

import (
	"strings"

	"example.com/muster/schema"
)

// Walk hands out entries in the order of their keys, so parents come before
// their children. The tree must not change while it is in use.
type Walk struct {
	// A walk is over a list of nodes, and then over a range of keys.
	nodes []*Node

	keys names
	// ahead are the next of those, and further ones come from the key next, unless that is empty.
	ahead        []*Node
	next, prefix string
	skipSubtrees bool
}

// Scan walks every entry in a scope.
func (t *Tree) Scan(base schema.DN, scope schema.Scope) *Walk {
	if scope == schema.BaseObject {
		if node := t.Get(base); node != nil {
			return &Walk{nodes: []*Node{node}}
		}
		return &Walk{}
	}
	if scope == schema.WholeSubtree {
		return new(t.walkFrom(base))
	}
	w := t.walkBelow(base)
	w.skipSubtrees = scope == schema.SingleLevel
	return &w
}

func (t *Tree) walkFrom(base schema.DN) Walk {
	w := Walk{keys: t.byKey, prefix: base.Key()}
	w.ahead, w.next = w.keys.from(w.prefix)
	return w
}

func (t *Tree) walkBelow(base schema.DN) Walk {
	w := t.walkFrom(base)
	if len(w.ahead) > 0 && w.ahead[0].DN.Equal(base) {
		w.advance()
	}
	return w
}

func (w *Walk) advance() {
	if w.ahead = w.ahead[1:]; len(w.ahead) == 0 && w.next != "" {
		w.ahead, w.next = w.keys.from(w.next)
	}
}

// comesTo reports whether the next key in the tree starts with prefix.
func (w *Walk) comesTo(prefix string) bool {
	return len(w.ahead) > 0 && strings.HasPrefix(w.ahead[0].DN.Key(), prefix)
}

// WalkOver walks the given entries as they stand.
func WalkOver(nodes []*Node) *Walk { return &Walk{nodes: nodes} }

// Next returns the next entry, or nil at the end.
func (w *Walk) Next() *Node {
	if len(w.nodes) > 0 {
		node := w.nodes[0]
		w.nodes = w.nodes[1:]
		return node
	}
	return w.step()
}

// IsShort reports whether at most limit entries are left. It fetches that many ahead.
func (w *Walk) IsShort(limit int) bool {
	for len(w.ahead) > 0 && len(w.nodes) <= limit {
		if w.nodes == nil {
			w.nodes = make([]*Node, 0, 16)
		}
		node := w.step()
		if node == nil {
			break
		}
		w.nodes = append(w.nodes, node)
	}
	return len(w.nodes) <= limit
}

func (w *Walk) step() *Node {
	if !w.comesTo(w.prefix) {
		return nil
	}
	node := w.ahead[0]
	w.advance()
	if key := node.DN.Key(); w.skipSubtrees && w.comesTo(key) {
		// Keys end in a comma, and the hyphen is the byte after it.
		w.ahead, w.next = w.keys.from(key[:len(key)-1] + "-")
	}
	return node
}

// All yields the entries that are left.
func (w *Walk) All(yield func(*Node) bool) {
	for node := w.Next(); node != nil; node = w.Next() {
		if !yield(node) {
			return
		}
	}
}
