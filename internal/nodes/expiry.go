package nodes

import (
	"context"
	"log/slog"
	"net/netip"
	"time"

	"example.com/muster/internal/estate"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// ExpireSilent deactivates the nodes that have submitted nothing for ttl, until
// ctx ends. It waits before the first round too, so that after an outage of the
// server the live ones can report.
func (s *Service) ExpireSilent(ctx context.Context, ttl time.Duration, logger *slog.Logger) {
	if ttl == 0 {
		return
	}
	rounds := time.NewTicker(min(ttl, time.Hour))
	defer rounds.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-rounds.C:
			s.expire(ctx, time.Now().Add(-ttl), logger)
		}
	}
}

func (s *Service) expire(ctx context.Context, since time.Time, logger *slog.Logger) {
	admin := Caller{Who: s.directory.Admin()}
	t, err := s.treeFor(admin.Who)
	if err != nil { // there is no data yet
		return
	}
	for _, node := range t.Search(t.root, schema.SingleLevel, isAnything) {
		if !t.isSilent(node, since) {
			continue
		}
		receipt, err := s.Submit(ctx, admin, &Submission{Kind: Deactivate, Node: nameIn(node.DN), Produced: time.Now(), IfSilentSince: since})
		switch {
		case ctx.Err() != nil, err != nil && result.Of(err).Code == result.Referral: // a replica leaves it to its provider
			return
		case err != nil:
			logger.Warn("cannot deactivate a silent node", "node", nameIn(node.DN), "error", err)
		case !receipt.Outdated:
			logger.Info("deactivated a node that has been silent for --node-ttl", "node", receipt.Node)
		}
	}
}

// isSilent reports whether an active node of Puppet's last submitted before a time.
// It goes by when entries were written, since a producer's clock may be wrong.
func (t tree) isSilent(node schema.Entry, since time.Time) bool {
	if node.DN.IsRoot() || node.Has("musterDeactivatedAt") {
		return false
	}
	isOld := func(entry schema.Entry, attribute string) bool {
		return estate.TimeIn(entry, attribute).Before(since.Truncate(time.Second)) // as modifyTimestamp is
	}
	catalog, compiled := t.catalog(node.DN)
	if !compiled {
		_, err := netip.ParseAddr(nameIn(node.DN))
		isOpticas := err == nil
		return node.Has("musterProducedAt") && !isOpticas && isOld(node, "modifyTimestamp")
	}
	// Other nodes' exports write a collector's own entry too.
	return isOld(catalog, "modifyTimestamp") && (isOld(node, "modifyTimestamp") || isOld(node, "musterProducedAt"))
}
