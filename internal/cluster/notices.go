package cluster

import (
	"time"

	"github.com/hashicorp/raft"
)

// A follower learns of a commit from the leader's next request. Without further entries, Raft sends
// one every CommitTimeout: too often for an idle cluster, and too late for a follower whose client waits.

// commitNotice is a request without entries that would tell a follower nothing new.
type commitNotice struct {
	request raft.AppendEntriesRequest
	target  raft.ServerAddress
	at      time.Time
}

// noticeLife is how long the same notice is not sent again.
const noticeLife = 100 * time.Millisecond

func (t *transport) hasTold(id raft.ServerID, request *raft.AppendEntriesRequest) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	told := t.told[id]
	return told.request.Term == request.Term && told.request.PrevLogEntry == request.PrevLogEntry &&
		told.request.LeaderCommitIndex == request.LeaderCommitIndex && time.Since(told.at) < noticeLife
}

// noteTold takes a request that the follower has accepted.
func (t *transport) noteTold(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, at time.Time) {
	notice := commitNotice{*request, target, at}
	if count := len(request.Entries); count > 0 {
		last := request.Entries[count-1]
		notice.request.PrevLogEntry, notice.request.PrevLogTerm, notice.request.Entries = last.Index, last.Term, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.told[id] = notice
	t.hasten(id)
}

// commitMark is an index that was committed by a term.
type commitMark struct{ index, term uint64 }

// announce has the followers told of a commit, each as soon as it holds that entry.
func (t *transport) announce(committed commitMark) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if committed.index > t.urgent.index {
		t.urgent = committed
		for id := range t.told {
			t.hasten(id)
		}
	}
}

// hasten needs the lock. It leaves the notice's time zero, so that Raft's own makes up for one that is lost.
func (t *transport) hasten(id raft.ServerID) {
	told := t.told[id]
	// What a follower took in an earlier term may be another entry of that index.
	if told.request.Term < t.urgent.term || told.request.PrevLogEntry < t.urgent.index || told.request.LeaderCommitIndex >= t.urgent.index {
		return
	}
	told.request.LeaderCommitIndex, told.at = t.urgent.index, time.Time{}
	t.told[id] = told
	go func() {
		_ = t.NetworkTransport.AppendEntries(id, t.route(id, told.target), &told.request, new(raft.AppendEntriesResponse))
	}()
}
