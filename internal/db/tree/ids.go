package tree

import (
	"math/bits"
	"slices"
	"sync/atomic"
)

// owner tells one copy of a tree from every other. Only it may change the pages that it has made.
type owner uint64

var lastOwner atomic.Uint64

func newOwner() owner { return owner(lastOwner.Add(1)) }

// IDMap is a copy-on-write trie of values by the IDs of entries. Those are consecutive, so
// it takes little more than a pointer for each, and a lookup compares nothing. Its zero value is empty.
type IDMap[V any] struct {
	root *idPage[V]
	// shift is that of an ID's digit at the root.
	shift uint
	count int
	owner owner
}

// idPage has a value or a child for each digit that is in use, in their order.
type idPage[V any] struct {
	owner    owner
	digits   uint32
	values   []*V
	children []*idPage[V]
}

const digitBits, digitMask = 5, 1<<5 - 1

// place returns where a digit's value or child is or would be.
func (p *idPage[V]) place(id uint64, shift uint) (at int, bit uint32) {
	bit = 1 << (id >> shift & digitMask)
	return bits.OnesCount32(p.digits & (bit - 1)), bit
}

// Clone returns a map that can be changed while others read m, which must never change again.
func (m IDMap[V]) Clone() IDMap[V] {
	m.owner = newOwner()
	return m
}

// Len returns the number of values.
func (m *IDMap[V]) Len() int { return m.count }

// Get returns nil if there is no such value.
func (m *IDMap[V]) Get(id uint64) *V {
	if m.root == nil || id>>m.shift > digitMask {
		return nil
	}
	for p, shift := m.root, m.shift; ; shift -= digitBits {
		at, bit := p.place(id, shift)
		switch {
		case p.digits&bit == 0:
			return nil
		case shift == 0:
			return p.values[at]
		}
		p = p.children[at]
	}
}

// Set adds or replaces a value, or removes it if that is nil.
func (m *IDMap[V]) Set(id uint64, value *V) {
	if value == nil && m.Get(id) == nil {
		return
	}
	for ; id>>m.shift > digitMask; m.shift += digitBits {
		if m.root != nil {
			m.root = &idPage[V]{owner: m.owner, digits: 1, children: []*idPage[V]{m.root}}
		}
	}
	m.root = m.setBelow(m.root, m.shift, id, value)
}

// setBelow takes and returns nil for a page that is empty.
func (m *IDMap[V]) setBelow(p *idPage[V], shift uint, id uint64, value *V) *idPage[V] {
	switch {
	case p == nil:
		p = &idPage[V]{owner: m.owner}
	case p.owner != m.owner:
		p = &idPage[V]{m.owner, p.digits, slices.Clone(p.values), slices.Clone(p.children)}
	}

	at, bit := p.place(id, shift)
	was, is := p.digits&bit != 0, false
	if shift == 0 {
		m.count -= len(p.values)
		p.values, is = put(p.values, at, was, value)
		m.count += len(p.values)
	} else {
		var child *idPage[V]
		if was {
			child = p.children[at]
		}
		p.children, is = put(p.children, at, was, m.setBelow(child, shift-digitBits, id, value))
	}

	if was != is {
		p.digits ^= bit
	}
	if p.digits == 0 {
		return nil
	}
	return p
}

// put stores an item at a place, or takes away the one there if it is nil.
func put[T any](items []*T, at int, isTaken bool, item *T) (_ []*T, isStored bool) {
	switch {
	case item == nil:
		return slices.Delete(items, at, at+1), false
	case isTaken:
		items[at] = item
		return items, true
	}
	return slices.Insert(items, at, item), true
}

// All yields the values in the order of their IDs.
func (m *IDMap[V]) All(yield func(*V) bool) {
	if m.root != nil {
		m.root.all(yield)
	}
}

func (p *idPage[V]) all(yield func(*V) bool) (more bool) {
	return !slices.ContainsFunc(p.values, func(value *V) bool { return !yield(value) }) &&
		!slices.ContainsFunc(p.children, func(child *idPage[V]) bool { return !child.all(yield) })
}

// Values returns them in a new slice, in the order of their IDs.
func (m *IDMap[V]) Values() []*V { return slices.AppendSeq(make([]*V, 0, m.count), m.All) }
