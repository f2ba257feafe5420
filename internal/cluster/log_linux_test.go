package cluster

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"

	"example.com/muster/internal/testkit"
	"example.com/muster/internal/testkit/faultdisk"
)

// logStep changes the log so that it holds the entries from first to last, those from the index of change on in a new term.
type logStep struct {
	first, last, change uint64
	size                int
	scrubs              bool
}

var logSteps = []logStep{
	1:  {first: 1, last: 2, change: 1},
	2:  {first: 1, last: 3, change: 3},
	3:  {first: 1, last: 6, change: 4, size: 3000},
	4:  {first: 1, last: 4}, // a new leader takes back two
	5:  {first: 1, last: 5, change: 5},
	6:  {first: 1, last: 6, change: 6},
	7:  {first: 1, last: 7, change: 7, size: 300_000}, // too large for the journal
	8:  {first: 1, last: 8, change: 8},
	9:  {first: 4, last: 8, scrubs: true}, // after a snapshot
	10: {first: 4, last: 9, change: 9},
	11: {first: 4, last: 10, change: 10},
}

// entryAfter returns the entry at an index once a step is done. Its term is the step that stored it.
func entryAfter(step int, index uint64) *raft.Log {
	for logSteps[step].change == 0 || logSteps[step].change > index {
		step--
	}
	return &raft.Log{Index: index, Term: uint64(step), Data: bytes.Repeat([]byte{byte(index)}, 1+logSteps[step].size)}
}

// nodeIn has dir as its DATA/raft.
func nodeIn(t *testing.T, dir string) *Node {
	t.Helper()
	data := t.TempDir()
	testkit.Check(t, os.Symlink(dir, filepath.Join(data, "raft")))
	return &Node{config: Config{Dir: data}, fail: func(error) {}}
}

func takeStep(n *Node, l *logStore, step int) error {
	was, is := logSteps[step-1], logSteps[step]
	switch {
	case is.scrubs:
		return errors.Join(l.DeleteRange(was.first, is.first-1), l.scrub(n.openLog, 1))
	case is.last < was.last:
		return l.DeleteRange(is.last+1, was.last)
	}
	var entries []*raft.Log
	for index := is.change; index <= is.last; index++ {
		entries = append(entries, entryAfter(step, index))
	}
	return l.StoreLogs(entries)
}

// stepOf returns the last step that leaves the log as it is.
func stepOf(t *testing.T, l *logStore) int {
	t.Helper()
	first, firstErr := l.FirstIndex()
	last, lastErr := l.LastIndex()
	testkit.Check(t, errors.Join(firstErr, lastErr))
	for step, s := range slices.Backward(logSteps) {
		isSame := s.first == first && s.last == last
		for index := max(first, 1); isSame && index <= last; index++ {
			var got raft.Log
			testkit.Check(t, l.GetLog(index, &got))
			want := entryAfter(step, index)
			isSame = got.Index == index && got.Term == want.Term && bytes.Equal(got.Data, want.Data)
		}
		if isSame {
			return step
		}
	}
	t.Fatalf("no step leaves the log with these entries from %d to %d", first, last)
	return 0
}

func TestNoCutOrFailureLosesAnEntryOfTheLog(t *testing.T) {
	t.Parallel()
	if !faultdisk.Isolate(t) {
		return
	}
	trial := faultdisk.Trial{
		Prepare: func(t *testing.T, dir string) {
			log, err := nodeIn(t, dir).openLog()
			testkit.Check(t, errors.Join(err, log.Close()))
		},
		Run: func(t *testing.T, dir string, acknowledge func(int) bool) {
			n := nodeIn(t, dir)
			open := func() *logStore {
				l, err := n.openOwnLog()
				if err != nil { // only one call fails
					l, err = n.openOwnLog()
				}
				testkit.Check(t, err)
				return l
			}
			l := open()
			for step, goOn := 1, true; goOn && step < len(logSteps); step++ {
				if takeStep(n, l, step) != nil {
					testkit.WantError(t, l.StoreLog(&raft.Log{Index: 99}), "cannot write the cluster's log")
					_ = l.Close() // it has failed
					l = open()
					if stepOf(t, l) < step {
						testkit.Check(t, takeStep(n, l, step))
					}
				}
				testkit.Equal(t, "the step that readers see", stepOf(t, l), step)
				goOn = acknowledge(step)
			}
			_ = l.Close() // which may be what fails
		},
		Check: func(t *testing.T, dir string) int {
			l, err := nodeIn(t, dir).openOwnLog()
			testkit.Check(t, err)
			defer func() { testkit.Check(t, l.Close()) }()
			return stepOf(t, l)
		},
	}
	trial.CutEverywhere(t)
	trial.FailEverywhere(t, faultdisk.Fault{Call: faultdisk.Write, Errno: syscall.ENOSPC}, func() {})
	trial.FailEverywhere(t, faultdisk.Fault{Call: faultdisk.Sync, Errno: syscall.EIO}, func() {})
}
