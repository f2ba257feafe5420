package directory

import (
	"example.com/muster/internal/consensus"
	"example.com/muster/internal/tree"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// IsCurrent is false while a node of a cluster has no quorum, or has yet to catch up with
// it, and once the store has failed. The instances that it knows are then still the best
// answer, but a service's leader is not: two that lead would do harm.
func (d *Directory) IsCurrent() bool {
	return d.store.Err() == nil && (d.member == nil || d.member.cluster.IsCurrent())
}

// Ready returns nil if clients should be sent here, or else why not.
func (d *Directory) Ready() error {
	_, err := d.ready()
	if err == nil && !d.IsCurrent() {
		return errNoQuorum
	}
	return err
}

var errNoQuorum = result.Errorf(result.Unavailable, "this node has no quorum, or has yet to catch up with it")

// checkLeaders refuses a question about leaders that this node cannot answer.
func (d *Directory) checkLeaders() error {
	if d.IsCurrent() {
		return nil
	}
	return consensus.ErrLeaderUnknown
}

func (d *Directory) isLeadership(t *schema.AttributeType) bool {
	return t == d.schema.AttributeType("musterLeader") || t == d.schema.AttributeType("musterEpoch")
}

// asksForLeader reports whether a selection or a filter has one of the attributes that name a leader.
func (d *Directory) asksForLeader(has func(*schema.AttributeType) bool) bool {
	return has(d.schema.AttributeType("musterLeader")) || has(d.schema.AttributeType("musterEpoch"))
}

func ranks(node *tree.Node) bool { return node.Has("musterRankBy") }

// withoutLeader is for a reader who asks for a whole service, and not for its leader.
func (d *Directory) withoutLeader(entry schema.Entry) schema.Entry {
	if !entry.Has("musterEpoch") {
		return entry
	}
	return d.schema.Select([]string{"*", "+"}, false).Apply(entry, d.isLeadership)
}
