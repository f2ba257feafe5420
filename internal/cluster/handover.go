package cluster

import (
	"context"

	"github.com/hashicorp/raft"
)

// handOver spares the others the wait for an election timeout. Left to choose,
// Raft would take the node with the longest log, even one that is down.
func (n *Node) handOver(e *engine) {
	ctx, cancel := context.WithTimeout(n.ctx, 2*n.config.ElectionTimeout)
	defer cancel()
	r := n.reign.Load()
	heir, found := n.findHeir(ctx, e)
	if !found {
		return
	}
	n.config.Logger.Info("handing over the lead", "node", heir.Name)
	if wait(ctx, e.LeadershipTransferToServer(raft.ServerID(heir.Name), raft.ServerAddress(heir.Address))) == nil {
		select { // so that what was forwarded here is answered
		case <-r.ctx.Done():
		case <-ctx.Done():
		}
	}
}

// findHeir returns the first voter to answer that has all committed entries, or else the one that lacks fewest.
func (n *Node) findHeir(ctx context.Context, e *engine) (heir Peer, found bool) {
	ctx, cancel := context.WithTimeout(ctx, n.config.ElectionTimeout)
	defer cancel()
	committed, servers := e.CommitIndex(), e.servers()
	answers, asked := make(chan heard, len(servers)), 0
	for _, peer := range peersOf(servers) {
		if !n.isSelf(peer) && find(servers, peer.Name).Suffrage == raft.Voter {
			asked++
			go func() { answers <- n.hear(ctx, peer) }()
		}
	}
	var logged uint64
	for ; asked > 0 && logged < committed; asked-- {
		if node := <-answers; node.err == nil && node.Cluster == *n.id.Load() && node.Logged > logged {
			heir, logged = node.Peer, node.Logged
		}
	}
	return heir, logged > 0
}
