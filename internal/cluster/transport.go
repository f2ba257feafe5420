package cluster

import (
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// transport adds to Raft's own a record of which followers have answered when.
// Raft's VerifyLeader may count an answer that was sent before it was asked, which
// lets a leader that was paused believe that it still leads.
type transport struct {
	*raft.NetworkTransport
	// isFollower reports whether entries of a term are still due to that node at that address.
	isFollower func(raft.ServerID, raft.ServerAddress, uint64) bool
	// locate returns where a member is reached.
	locate func(Peer) Peer

	mu   sync.Mutex // guards the fields below
	acks map[raft.ServerID]ack
	// told holds what each follower has last been told of the log, and urgent is what they should know at once is committed.
	told   map[raft.ServerID]commitNotice
	urgent commitMark
	// answered is closed and replaced with each answer.
	answered chan struct{}
}

// ack says that a node took this one for the leader of term, at some time after asked.
type ack struct {
	term  uint64
	asked time.Time
}

// resendPause takes the place of Raft's backoff, which grows to ten seconds, and
// would keep a node that is back from making a quorum for that long.
const resendPause = 100 * time.Millisecond

func (t *transport) route(id raft.ServerID, listed raft.ServerAddress) raft.ServerAddress {
	return t.locate(Peer{string(id), string(listed)}).target()
}

func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return t.NetworkTransport.RequestPreVote(id, t.route(id, target), request, response)
}

// RequestVote adds the candidate's name to its address. Raft remembers a vote by the
// address alone, and would give it again to another node that has since moved there.
func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	named := *request
	named.Addr = []byte(Peer{string(request.ID), string(request.Addr)}.target())
	return t.NetworkTransport.RequestVote(id, t.route(id, target), &named, response)
}

func (t *transport) TimeoutNow(id raft.ServerID, target raft.ServerAddress, request *raft.TimeoutNowRequest, response *raft.TimeoutNowResponse) error {
	return t.NetworkTransport.TimeoutNow(id, t.route(id, target), request, response)
}

func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	isHeartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	if !isHeartbeat && len(request.Entries) == 0 && t.hasTold(id, request) {
		*response = raft.AppendEntriesResponse{Term: request.Term, LastLog: request.PrevLogEntry, Success: true}
		return nil
	}
	for {
		asked := time.Now()
		err := t.NetworkTransport.AppendEntries(id, t.route(id, target), request, response)
		if err == nil && response.Term == request.Term {
			t.note(id, ack{request.Term, asked})
		}
		if err == nil && response.Success && !isHeartbeat {
			t.noteTold(id, target, request, asked)
		}
		if err == nil || isHeartbeat || !t.isFollower(id, target, request.Term) {
			return err
		}
		time.Sleep(resendPause)
	}
}

// InstallSnapshot keeps a failure to itself until the node answers a heartbeat. Raft
// would else have the whole store spooled again and again for a node that is down.
func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	err := t.NetworkTransport.InstallSnapshot(id, t.route(id, target), request, response, data)
	if err == nil {
		return nil
	}
	if spool, ok := data.(io.Closer); ok {
		_ = spool.Close() // it takes room, and keeps the log from being trimmed
	}
	for failed := time.Now(); t.isFollower(id, target, request.Term) && !t.hasAnswered(id, failed); {
		time.Sleep(resendPause)
	}
	return err
}

func (t *transport) hasAnswered(id raft.ServerID, since time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.acks[id].asked.After(since)
}

func (t *transport) note(id raft.ServerID, latest ack) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if latest.asked.After(t.acks[id].asked) {
		t.acks[id] = latest
		close(t.answered)
		t.answered = make(chan struct{})
	}
}

// hasQuorum reports whether most voters have accepted self as the leader of term
// since then. If not, changed is closed when that is worth asking again.
func (t *transport) hasQuorum(servers []raft.Server, self raft.ServerID, term uint64, since time.Time) (has bool, changed <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	lead := 0
	for _, server := range servers {
		switch last := t.acks[server.ID]; {
		case server.Suffrage != raft.Voter:
		case server.ID == self || last.term == term && !last.asked.Before(since):
			lead++
		default:
			lead--
		}
	}
	return lead > 0, t.answered
}
