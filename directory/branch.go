package directory

import (
	"slices"

	"example.com/muster/internal/store"
	"example.com/muster/internal/tree"
	"example.com/muster/schema"
)

// supersede readies a batch on a branch, once it has its final state, to follow latest.
func (b *batch) supersede(latest *Snapshot) {
	for i := range b.log {
		b.log[i].Revision, b.log[i].Serial = b.state.Revision, b.state.Serial
	}
	b.tree.Index.Supersede(latest.tree.Index)
}

// branch is a follower's copy of a long command's. It takes each part as it
// comes, so that adopting them keeps nobody waiting.
type branch struct {
	*batch
	// moving holds by ID the entries that have left with an ancestor, and have yet to arrive.
	moving map[uint64]*tree.Node
}

func (m *member) newBranch(base *Snapshot) *branch {
	return &branch{m.newBatch(base.tree.Branch(), base.state), map[uint64]*tree.Node{}}
}

func (m *member) takePart(base *Snapshot, part *store.Batch) error {
	if part.State.Parts == 1 {
		m.branch = m.newBranch(base)
	}
	if m.branch == nil {
		return nil
	}
	return m.branch.take(part)
}

// adopt reads the parts from the store if this node has started, or stopped leading, among them.
func (m *member) adopt(base *Snapshot) (*batch, error) {
	if m.branch != nil {
		return m.branch.batch, nil
	}
	b := m.newBranch(base)
	return b.batch, m.store.Parts(m.schema, b.take)
}

// take makes the changes in the order in which the leader did.
func (b *branch) take(part *store.Batch) error {
	for i, effect := range part.Entries {
		after, err := nodeOf(effect)
		if err != nil {
			return err
		}
		before := b.tree.ByID(effect.ID)
		if before != nil && after != nil && before.DN.String() != after.DN.String() {
			for _, node := range slices.Backward(slices.Collect(b.tree.Scan(before.DN, schema.WholeSubtree).All)) {
				b.tree.Swap(node, nil)
				b.moving[node.ID] = node
			}
		}
		if moved := b.moving[effect.ID]; moved != nil {
			before = moved
			delete(b.moving, effect.ID)
		}
		b.tree.Swap(b.tree.ByID(effect.ID), after)
		b.log = append(b.log, logged{part.Log[i], before, after})
	}
	b.takeLeases(part)
	return nil
}
