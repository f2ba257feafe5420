package cluster

import (
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"example.com/muster/internal/testkit"
)

func TestAFollowerIsToldOfACommitOnlyIfItHoldsThatEntry(t *testing.T) {
	t.Parallel()
	network, err := raft.NewTCPTransport("127.0.0.1:0", nil, 1, time.Second, io.Discard)
	testkit.Check(t, err)
	defer network.Close()
	for name, c := range map[string]struct {
		term, last uint64
		isTold     bool
	}{
		"it holds the entry":            {4, 10, true},
		"it took it from a later term":  {5, 11, true},
		"it has yet to get the entry":   {4, 9, false},
		"it took another entry earlier": {2, 10, false},
	} {
		request := &raft.AppendEntriesRequest{Term: c.term, LeaderCommitIndex: 8, Entries: []*raft.Log{{Index: c.last, Term: c.term}}}
		for _, answersFirst := range []bool{false, true} {
			// The notice goes nowhere, since a Peer's target is no address to Raft's own transport.
			transport := &transport{NetworkTransport: network, locate: func(p Peer) Peer { return p }, told: map[raft.ServerID]commitNotice{}}
			if answersFirst {
				transport.noteTold("n2", "", request, time.Now())
			}
			transport.announce(commitMark{index: 10, term: 4})
			if !answersFirst {
				transport.noteTold("n2", "", request, time.Now())
			}
			testkit.Equal(t, name, transport.told["n2"].request.LeaderCommitIndex == 10, c.isTold)
		}
	}
}
