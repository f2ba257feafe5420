package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/muster/internal/db/disk"
	"example.com/muster/internal/testkit"
)

// put commits a revision that adds the entry with its number, as a server would.
func put(t *testing.T, s *Store, size int) {
	t.Helper()
	state := s.State()
	state.Revision++
	state.CSN = csnAt(state.Revision, 0)
	entry := named(fmt.Sprint("cn=", state.Revision), size)
	check(t, s.Commit(&Batch{
		Base: state.Revision - 1, State: state, IsTerse: state.Revision%2 == 0,
		Entries: []EntryEffect{{ID: state.Revision, IsNew: true, stored: entry}},
		Log:     []Change{{Revision: state.Revision, CSN: state.CSN, UUID: uuidOf(1), Added: entry}},
	}))
}

// withLap has the first revision in its file, and three more in its journal.
func withLap(t *testing.T) *Store {
	t.Helper()
	s := newStore(t)
	for range 4 {
		put(t, s, 100)
	}
	testkit.Equal(t, "the batches in the journal", len(s.lap.Load().batches), 3)
	return s
}

func TestTheLogGoesOnInTheJournal(t *testing.T) {
	s := withLap(t)
	for name, open := range map[string]func(string) (*Store, error){"to write": Open, "to read": OpenReadOnly} {
		again, err := open(killed(t, s, bytes.Clone))
		check(t, err)
		for _, s := range []*Store{s, again} {
			wantRevisions(t, s, logBucket, 1, 2, 3, 4)
			testkit.Equal(t, "the entries, opened "+name, fmt.Sprint(heldIDs(t, s)), "[1 2 3 4]")
			for revision := uint64(1); revision <= 5; revision++ {
				earlier, err := s.LogBefore(revision, 0)
				check(t, err)
				testkit.Equal(t, "the changes before a revision", len(earlier), int(revision-1))
				found, ok, err := s.RevisionAt(csnAt(revision, 0))
				check(t, err)
				testkit.Equal(t, "a CSN is found", ok && found == revision, revision <= 4)
			}
		}
		_, err = again.Check()
		check(t, errors.Join(err, again.Close()))
	}
}

func TestReadersMissNothingAcrossCheckpoints(t *testing.T) {
	s := newStore(t)
	committed := make(chan uint64, 1)
	var reading sync.WaitGroup
	reading.Go(func() {
		for last := range committed {
			next := max(last, 20) - 19
			err := s.Changes(next-1, func(change Change) error {
				if change.Revision != next {
					return fmt.Errorf("revision %d comes in the place of %d", change.Revision, next)
				}
				next++
				return nil
			})
			if err != nil || next <= last {
				t.Errorf("after the commit of %d the log ends before %d: %v", last, next, err)
			}
		}
	})
	for i := range 300 {
		put(t, s, 100+i%3*30_000)
		select {
		case committed <- s.State().Revision:
		default:
		}
	}
	close(committed)
	reading.Wait()
	testkit.Equal(t, "the journal has filled", s.counts.Entries > 200, true)
	info, err := os.Stat(s.journal.Path)
	check(t, err)
	testkit.Equal(t, "it keeps to its size", info.Size() <= disk.JournalSize, true)
}

func TestALostOrDamagedJournalIsNamed(t *testing.T) {
	s := withLap(t)
	edited := func(edit func(journal []byte) []byte) string {
		dir := killed(t, s, bytes.Clone)
		content, err := os.ReadFile(s.journal.Path)
		check(t, errors.Join(err, os.WriteFile(filepath.Join(dir, journalName), edit(content), 0o600)))
		return dir
	}
	flipped := func(at int) string {
		return edited(func(journal []byte) []byte {
			journal[at] ^= 1
			return journal
		})
	}
	cut := func(size int) string { return edited(func(journal []byte) []byte { return journal[:size] }) }
	without := func(name string) string {
		dir := killed(t, s, bytes.Clone)
		check(t, os.Remove(filepath.Join(dir, name)))
		return dir
	}
	for dir, words := range map[string]string{
		flipped(0): "is damaged", flipped(9): "is damaged", flipped(4096 + 50): "is damaged", flipped(2*4096 - 1): "is damaged",
		cut(0): "is cut short", cut(4096): "is cut short", cut(2*4096 + 50): "is cut short",
		without(journalName): "is missing", without(fileName): "put that back",
	} {
		_, err := Open(dir)
		testkit.WantError(t, err, filepath.Join(dir, journalName), words)
	}

	testkit.Equal(t, "after a torn last record", reopened(t, flipped(2*4096+50)).State().Revision, 3)
	for size, revision := range map[int]uint64{0: 1, 4096: 2} {
		dir := cut(size)
		check(t, os.Truncate(filepath.Join(dir, journalName), disk.JournalSize)) // as the error advises
		testkit.Equal(t, "with a journal that was filled up", reopened(t, dir).State().Revision, revision)
	}
}

func TestAStoreIsOneFileAfterAStopAndAPurge(t *testing.T) {
	dir := killed(t, withLap(t), bytes.Clone)
	files := func() (names []string) {
		entries, err := os.ReadDir(dir)
		check(t, err)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names
	}
	s, err := Open(dir)
	check(t, err)
	kept, err := os.Open(s.journal.Path)
	check(t, err)
	defer kept.Close()

	check(t, errors.Join(s.Commit(&Batch{Base: 4, State: s.State(), Purge: []string{uuidOf(2)}}), s.Scrub()))
	testkit.Equal(t, "the files after a purge", strings.Join(files(), " "), fileName)
	left := make([]byte, 3*4096)
	_, err = kept.ReadAt(left, 0)
	check(t, err)
	testkit.Equal(t, "the journal was overwritten", slices.Max(left), 0)

	put(t, s, 100)
	put(t, s, 100)
	check(t, s.Close())
	testkit.Equal(t, "the files after a stop", strings.Join(files(), " "), fileName)
	testkit.Equal(t, "the revision", reopened(t, dir).State().Revision, 6)
}
