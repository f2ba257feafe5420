package cluster

import (
	"errors"
	"fmt"
)

// scrubbedKey holds, beside Raft's term and vote, how many purges the log's file has followed.
var scrubbedKey = []byte("MusterPurges")

// followPurges takes purged values out of Raft's log too: it drops the entries up
// to the purge, and overwrites their pages.
func (n *Node) followPurges() {
	e := n.engine.Load()
	for sleep(n.ctx, n.config.ElectionTimeout) {
		progress := n.member.Progress()
		if scrubbed, _ := e.log.GetUint64(scrubbedKey); progress.Purges <= scrubbed { // 0 if there has been none
			continue
		}
		// A follower that lacks the dropped entries needs a whole snapshot.
		if !sleep(n.ctx, 2*n.config.ElectionTimeout) || !e.dropThrough(progress.Applied) {
			continue
		}
		if err := e.log.scrub(n.openLog, progress.Purges); err != nil {
			n.fail(fmt.Errorf("cannot take purged values out of the cluster's log: %w", err))
		}
	}
}

// dropThrough fails while a snapshot is being sent.
func (e *engine) dropThrough(index uint64) (done bool) {
	usual := e.ReloadableConfig()
	brief := usual
	brief.TrailingLogs = e.LastIndex() - min(index, e.LastIndex())
	err := errors.Join(e.ReloadConfig(brief), e.Snapshot().Error(), e.ReloadConfig(usual))
	first, unreadable := e.log.FirstIndex()
	return err == nil && unreadable == nil && (first == 0 || first > index)
}
