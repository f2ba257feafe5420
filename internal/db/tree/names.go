package tree

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sort"
	"strings"
)

// names is a copy-on-write B+tree of the entries, in the order of their keys. A general one would
// hold each key beside its entry. This holds only a byte of its hash, so a write copies a third
// as much, the collector follows half the pointers, and a lookup reads one entry.
type names struct {
	root  *page
	owner owner
}

// page is a leaf with entries, or else a branch.
type page struct {
	owner owner
	nodes []*Node
	// prints has the fingerprint of each of the nodes.
	prints [pageSize + 1]byte

	children []*page
	// bounds[i] is the least key that belongs in children[i+1]. Versions of a page share it, so it never changes.
	bounds []string
}

// pageSize is the most entries or children of a page.
const pageSize = 31

var printSeed = maphash.MakeSeed()

func fingerprint(key string) byte { return byte(maphash.String(printSeed, key)) }

func newNames() names { return names{&page{}, newOwner()} }

func (n names) clone() names { return names{n.root, newOwner()} }

func (p *page) size() int { return len(p.nodes) + len(p.children) }

// childFor takes a branch.
func (p *page) childFor(key string) int {
	low, high := 0, len(p.bounds)
	for low < high {
		if middle := (low + high) / 2; p.bounds[middle] <= key {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// indexOf takes a leaf, and returns -1 if it lacks the key.
func (p *page) indexOf(key string) int {
	for wanted, at := fingerprint(key), 0; ; at++ {
		skipped := bytes.IndexByte(p.prints[at:len(p.nodes)], wanted)
		if skipped < 0 {
			return -1
		}
		if at += skipped; p.nodes[at].DN.Key() == key {
			return at
		}
	}
}

// placeOf returns where in a leaf a key is or would be.
func (p *page) placeOf(key string) (at int, found bool) {
	if at := p.indexOf(key); at >= 0 {
		return at, true
	}
	return sort.Search(len(p.nodes), func(i int) bool { return p.nodes[i].DN.Key() > key }), false
}

func (n names) get(key string) *Node {
	p := n.root
	for p.children != nil {
		p = p.children[p.childFor(key)]
	}
	if at := p.indexOf(key); at >= 0 {
		return p.nodes[at]
	}
	return nil
}

// from returns some entries from a key on, and the key from which others follow. That is empty if none do.
func (n names) from(key string) (nodes []*Node, next string) {
	p := n.root
	for p.children != nil {
		i := p.childFor(key)
		if i < len(p.bounds) {
			next = p.bounds[i]
		}
		p = p.children[i]
	}
	at, _ := p.placeOf(key)
	if at == len(p.nodes) && next != "" {
		return n.from(next)
	}
	return p.nodes[at:], next
}

// own makes the page at a link one that may be changed.
func (n names) own(link **page) *page {
	if p := *link; p.owner != n.owner {
		copied := *p
		copied.owner, copied.nodes, copied.children = n.owner, cloneWithRoom(p.nodes), slices.Clone(p.children)
		*link = &copied
	}
	return *link
}

func cloneWithRoom(nodes []*Node) []*Node {
	if nodes == nil {
		return nil
	}
	return append(make([]*Node, 0, len(nodes)+1), nodes...)
}

// set adds an entry, or puts it in the place of the one with its key.
func (n *names) set(node *Node) (replaced bool) {
	replaced = n.setBelow(n.own(&n.root), node)
	if n.root.size() > pageSize {
		n.root = &page{owner: n.owner, children: []*page{n.root}}
		n.root.split(0)
	}
	return replaced
}

func (n names) setBelow(p *page, node *Node) (replaced bool) {
	key := node.DN.Key()
	if p.children != nil {
		i := p.childFor(key)
		replaced = n.setBelow(n.own(&p.children[i]), node)
		if p.children[i].size() > pageSize {
			p.split(i)
		}
		return replaced
	}

	at, found := p.placeOf(key)
	if found {
		p.nodes[at] = node
		return true
	}
	copy(p.prints[at+1:], p.prints[at:len(p.nodes)])
	p.prints[at], p.nodes = fingerprint(key), slices.Insert(p.nodes, at, node)
	return false
}

// split halves a child. Both must be the writer's own.
func (p *page) split(i int) {
	left := p.children[i]
	right, half := &page{owner: left.owner}, left.size()/2
	var bound string
	if left.children == nil {
		bound = strings.Clone(left.nodes[half].DN.Key()) // or it would keep the entry in memory
		copy(right.prints[:], left.prints[half:])
		left.nodes, right.nodes = slices.Clone(left.nodes[:half]), slices.Clone(left.nodes[half:])
	} else {
		bound, left.bounds, right.bounds = left.bounds[half-1], left.bounds[:half-1], left.bounds[half:]
		left.children, right.children = slices.Clone(left.children[:half]), slices.Clone(left.children[half:])
	}
	p.children, p.bounds = slices.Insert(p.children, i+1, right), slices.Concat(p.bounds[:i], []string{bound}, p.bounds[i:])
}

func (n *names) delete(key string) {
	n.deleteBelow(n.own(&n.root), key)
	for len(n.root.children) == 1 {
		n.root = n.root.children[0]
	}
}

func (n names) deleteBelow(p *page, key string) {
	if p.children == nil {
		if at := p.indexOf(key); at >= 0 {
			copy(p.prints[at:], p.prints[at+1:])
			p.nodes = slices.Delete(p.nodes, at, at+1)
		}
		return
	}

	i := p.childFor(key)
	n.deleteBelow(n.own(&p.children[i]), key)
	if p.children[i].size() > pageSize/4 {
		return
	}
	for first := max(0, i-1); first <= i && first+1 < len(p.children); first++ {
		if p.children[first].size()+p.children[first+1].size() <= pageSize {
			n.join(p, first)
			return
		}
	}
}

// join makes one child of two that follow each other.
func (n names) join(p *page, first int) {
	left, right := n.own(&p.children[first]), p.children[first+1]
	if left.children == nil {
		copy(left.prints[len(left.nodes):], right.prints[:len(right.nodes)])
		left.nodes = append(left.nodes, right.nodes...)
	} else {
		left.children, left.bounds = append(left.children, right.children...), slices.Concat(left.bounds, p.bounds[first:first+1], right.bounds)
	}
	p.children, p.bounds = slices.Delete(p.children, first+1, first+2), slices.Concat(p.bounds[:first], p.bounds[first+1:])
}
