package tree

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"example.com/muster/schema"
)

// Fill puts into an empty tree the stored entries that read visits, in the order of their IDs. One core reads
// and hashes a few hundred at a time, and another files them. On one core they are then still in its cache.
func (t *Tree) Fill(read func(visit func(*Node)) error) (err error) {
	const chunkSize = 256
	var (
		chunks  = make(chan []*Node, 1)
		index   = newIndexer(t.Schema)
		readErr error
	)
	go func() {
		defer close(chunks)
		var chunk []*Node
		readErr = read(func(node *Node) {
			index.add(node)
			if len(chunk) == cap(chunk) {
				chunks <- chunk
				chunk = make([]*Node, 0, chunkSize)
			}
			chunk = append(chunk, node)
		})
		chunks <- chunk
	}()

	f := &filler{Tree: t, parent: t.Suffix.Parent(), waiting: map[string][]*Node{}}
	for chunk := range chunks {
		for i := 0; err == nil && i < len(chunk); i++ {
			err = f.add(chunk[i])
		}
	}
	t.postings = index.finish()
	return cmp.Or(readErr, err, f.checkOrphans())
}

type filler struct {
	*Tree
	// parent is the last that was found.
	parent schema.DN
	// waiting holds by their parents' keys the entries that were moved below a later one.
	waiting map[string][]*Node
}

func (f *filler) add(node *Node) error {
	if parent := node.DN.Parent(); !node.DN.Within(f.Suffix) || !parent.Equal(f.parent) && !node.DN.Equal(f.Suffix) && f.Get(parent) == nil {
		f.waiting[parent.Key()] = append(f.waiting[parent.Key()], node)
		return nil
	}
	if f.byKey.set(node) {
		return fmt.Errorf("the store holds two entries named %s", node.DN)
	}
	f.parent = node.DN.Parent()
	f.index(nil, node)

	children := f.waiting[node.DN.Key()]
	delete(f.waiting, node.DN.Key())
	for _, child := range children {
		if err := f.add(child); err != nil {
			return err
		}
	}
	return nil
}

func (f *filler) checkOrphans() error {
	if len(f.waiting) == 0 {
		return nil
	}
	first := slices.MinFunc(slices.Concat(slices.Collect(maps.Values(f.waiting))...), CompareNames)
	return fmt.Errorf("the store holds %s without its parent", first.DN)
}
