package tree

import (
	"maps"
	"slices"

	"example.com/muster/schema"
)

// Patch takes the tree to another sound state, in which the entries with these
// IDs are as given, or gone where they are nil. It finds an order that suits Swap.
func (t *Tree) Patch(changed map[uint64]*Node) {
	leaving := map[uint64]*Node{}
	for id, after := range changed {
		if before := t.ByID(id); before != nil && leaving[id] == nil && !staysInPlace(before, after) {
			for node := range t.Scan(before.DN, schema.WholeSubtree).All {
				leaving[node.ID] = node
			}
		}
	}
	arriving := maps.Clone(leaving)
	maps.Copy(arriving, changed)
	maps.DeleteFunc(arriving, func(_ uint64, node *Node) bool { return node == nil })
	for _, node := range slices.Backward(slices.SortedFunc(maps.Values(leaving), CompareNames)) {
		t.Swap(node, nil)
	}
	for _, node := range slices.SortedFunc(maps.Values(arriving), CompareNames) {
		t.Swap(t.ByID(node.ID), node)
	}
}

func staysInPlace(before, after *Node) bool {
	return after != nil && before.DN.String() == after.DN.String() && (before.Flaw == nil) == (after.Flaw == nil) &&
		before.Class() == after.Class()
}
