package tree

import (
	"fmt"
	"maps"
	"slices"
)

// Fill puts stored entries, given in the order of their IDs, into an empty tree.
func (t *Tree) Fill(nodes []*Node) error {
	indexed := make(chan *postings, 1)
	go func() { indexed <- newPostings(t.Schema, nodes) }()
	f := filler{t, map[string][]*Node{}}
	for _, node := range nodes {
		if err := f.add(node); err != nil {
			return err
		}
	}
	if len(f.waiting) > 0 {
		orphan := slices.MinFunc(slices.Concat(slices.Collect(maps.Values(f.waiting))...), CompareNames)
		return fmt.Errorf("the store holds %s without its parent", orphan.DN)
	}
	t.postings = <-indexed
	return nil
}

type filler struct {
	*Tree
	// waiting holds by their parents' keys the entries that were moved below a later one.
	waiting map[string][]*Node
}

func (f filler) add(node *Node) error {
	if parent := node.DN.Parent(); !node.DN.Equal(f.Suffix) && f.Get(parent) == nil {
		f.waiting[parent.Key()] = append(f.waiting[parent.Key()], node)
		return nil
	}
	if f.Get(node.DN) != nil {
		return fmt.Errorf("the store holds two entries named %s", node.DN)
	}
	f.Swap(nil, node)

	children := f.waiting[node.DN.Key()]
	delete(f.waiting, node.DN.Key())
	for _, child := range children {
		if err := f.add(child); err != nil {
			return err
		}
	}
	return nil
}
