package store

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/muster/schema"
)

// stagePart stages the add of an entry, large enough to be filed in a step of its own.
func stagePart(t *testing.T, s *Store) {
	t.Helper()
	state := s.State()
	state.Parts++
	check(t, s.Commit(&Batch{
		Base: state.Revision, State: state, IsPart: true,
		Entries: []EntryEffect{{ID: uint64(state.Parts), Entry: &schema.Entry{}, IsNew: true}},
		Log:     []Change{{Index: uint32(state.Parts - 1), CSN: fmt.Sprint("staged", state.Parts), Added: strings.Repeat("x", BacklogStep)}},
	}))
}

func adopt(t *testing.T, s *Store) {
	t.Helper()
	state := s.State()
	state.Revision, state.CSN, state.Parts = state.Revision+1, fmt.Sprint("staged", state.Parts), 0
	check(t, s.Commit(&Batch{Base: state.Revision - 1, State: state, Adopts: true}))
}

// afterCrash opens a copy of the files as they are.
func afterCrash(t *testing.T, s *Store) *Store {
	t.Helper()
	return reopened(t, killed(t, s, bytes.Clone))
}

func reopened(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func heldIDs(t *testing.T, s *Store) (ids []uint64) {
	t.Helper()
	check(t, s.Entries(func(id uint64, _ string) error {
		ids = append(ids, id)
		return nil
	}))
	return ids
}

func wantHeld(t *testing.T, s *Store, entries string, revisions ...uint64) {
	t.Helper()
	if ids := heldIDs(t, s); fmt.Sprint(ids) != entries {
		t.Errorf("the store holds the entries %v, want %s", ids, entries)
	}
	wantRevisions(t, s, logBucket, revisions...)
	_, err := s.Check()
	check(t, err)
}

func TestAStagedRevisionIsAllOrNothing(t *testing.T) {
	s := newStore(t)
	stagePart(t, s)
	repeat(t, s, 1, Change{UUID: "a"})
	stagePart(t, s)
	wantHeld(t, afterCrash(t, s), "[]", 1)

	adopt(t, s)
	state := s.State()
	state.Revision, state.CSN = 3, "then"
	check(t, s.Commit(&Batch{Base: 2, State: state, Entries: []EntryEffect{{ID: 2}}, Log: []Change{{Revision: 3, CSN: "then"}}}))
	steps := 0
	for more := true; more; steps++ {
		wantHeld(t, afterCrash(t, s), "[1]", 1, 2, 2, 3)
		var err error
		more, err = s.FileBacklog()
		check(t, err)
	}
	if steps < 2 {
		t.Error("the backlog was filed at one go")
	}
}

func TestAStartNeedsNoRoomForTheBacklog(t *testing.T) {
	s := newStore(t)
	lease := Lease{TTL: time.Minute, End: time.UnixMicro(1)}
	commit := func(entry EntryEffect, leases ...LeaseEffect) {
		state := s.State()
		state.Revision++
		state.CSN = fmt.Sprint("then", state.Revision)
		check(t, s.Commit(&Batch{
			Base: state.Revision - 1, State: state, Entries: []EntryEffect{entry}, Leases: leases, Log: []Change{{Revision: state.Revision, CSN: state.CSN}},
		}))
	}
	check(t, s.Commit(&Batch{
		State: s.State(), Leases: []LeaseEffect{{3, lease}},
		Entries: []EntryEffect{{ID: 3, Entry: &schema.Entry{}, IsNew: true}, {ID: 4, Entry: &schema.Entry{}, IsNew: true}},
	}))
	stagePart(t, s)
	adopt(t, s)
	commit(EntryEffect{ID: 3}, LeaseEffect{ID: 3})
	commit(EntryEffect{ID: 5, Entry: &schema.Entry{}, IsNew: true}, LeaseEffect{5, lease})

	crashed := afterCrash(t, s)
	leases, err := crashed.Leases()
	check(t, err)
	if got := fmt.Sprint(heldIDs(t, crashed), len(leases), leases[5].TTL); got != "[1 4 5] 1 1m0s" {
		t.Errorf("the entries, the number of leases and the last are %s", got)
	}
	if !crashed.HasBacklog() {
		t.Error("the start has written to the file")
	}
	check(t, crashed.catchUp())
	wantHeld(t, crashed, "[1 4 5]", 1, 2, 3)
}

func TestAReaderSeesAnAdoptedRevisionAtOnce(t *testing.T) {
	s := newStore(t)
	stagePart(t, s)
	adopt(t, s)
	wantHeld(t, s, "[1]", 1)
}

func TestPartsThatAreNotAdoptedGo(t *testing.T) {
	s := newStore(t)
	stagePart(t, s)
	check(t, s.Commit(&Batch{}))
	check(t, s.view(func(tx reading) error {
		if tx.Bucket(stagedBucket) != nil {
			t.Error("the parts are still in the file")
		}
		return nil
	}))
}

func TestANodeThatJoinsAmongThePartsGetsThem(t *testing.T) {
	s := newStore(t)
	stagePart(t, s)
	backup := backupOf(t, s)
	dir := t.TempDir()
	check(t, Restore(t.Context(), dir, backup, func(string, time.Time) error { return nil }))
	joined := reopened(t, dir)
	stagePart(t, joined)
	adopt(t, joined)
	wantHeld(t, joined, "[1 2]", 1, 1)
}
