package store

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The file's own length grows in large steps, so this measures the pages in use.
func TestTrimmingBoundsTheFileUnderChurn(t *testing.T) {
	const rounds, warmUp = 150, 30
	s, random, values := newStore(t), rand.New(rand.NewPCG(1, 2)), strings.Repeat("v", 400)
	s.db.Load().NoSync = true
	newUUID := func() string { return fmt.Sprintf("%036x", random.Uint64()) }
	documents := make([]string, 20)
	for i := range documents {
		documents[i] = newUUID()
	}
	var settled, size int64
	for round := range rounds {
		var changes []Change
		for range 20 {
			instance := newUUID()
			changes = append(changes, Change{UUID: instance, Added: values, Transient: true}, Change{UUID: instance, Removed: values, Transient: true})
		}
		replaced := &documents[len(documents)/2+round%(len(documents)/2)] // the first half lives for ever
		changes = append(changes, Change{UUID: *replaced, Removed: values})
		*replaced = newUUID()
		for range 3 {
			for _, document := range documents {
				changes = append(changes, Change{UUID: document, Removed: values, Added: values})
			}
		}
		batch := &Batch{Base: s.State().Revision, State: s.State()}
		for _, change := range changes {
			batch.State.Revision++
			batch.State.CSN = csnAt(batch.State.Revision, 0)
			change.Revision, change.CSN = batch.State.Revision, batch.State.CSN
			batch.Log = append(batch.Log, change)
		}
		check(t, s.Commit(batch))
		trim(t, s, Retention{Changes: 300, Bytes: math.MaxInt64, VersionBytes: math.MaxInt64})
		check(t, s.view(func(tx reading) error {
			size = tx.Size()
			return nil
		}))
		if round == warmUp {
			settled = size
		}
	}
	if size > settled+settled/4 {
		t.Errorf("the file grew from %d bytes after %d rounds to %d after %d", settled, warmUp, size, rounds)
	}
}

// withManyFreePages returns a store that has held, and lost, one large entry.
func withManyFreePages(t *testing.T) *Store {
	t.Helper()
	s := newStore(t)
	large := strings.Repeat("x", 4200*s.db.Load().Info().PageSize)
	check(t, s.Commit(&Batch{State: s.State(), Entries: []EntryEffect{{ID: 1, IsNew: true, stored: large}}}))
	check(t, s.Commit(&Batch{State: s.State(), Entries: []EntryEffect{{ID: 1}}}))
	return s
}

func TestACommitCostsNoMoreForManyFreePages(t *testing.T) {
	written := func(s *Store) int64 {
		before := s.db.Load().Stats()
		check(t, s.Commit(&Batch{State: s.State(), Settings: &Settings{}})) // which the journal does not take
		after := s.db.Load().Stats()
		return after.TxStats.GetPageCount() - before.TxStats.GetPageCount()
	}
	if few, many := written(newStore(t)), written(withManyFreePages(t)); many > few {
		t.Errorf("a commit writes %d pages, and %d in a new store", many, few)
	}
}

// killed returns a data directory as a kill would leave the store's.
func killed(t *testing.T, s *Store, damage func(file []byte) []byte) string {
	t.Helper()
	file, err := os.ReadFile(s.path)
	check(t, err)
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Dir(s.path))))
	check(t, os.WriteFile(filepath.Join(dir, fileName), damage(file), 0o600))
	return dir
}

func TestAFileWithoutItsListOfFreePages(t *testing.T) {
	s := withManyFreePages(t)
	const secret = "a-purged-value"
	repeat(t, s, 100, Change{UUID: uuidOf(1), Added: named("cn=a", 100)})
	check(t, s.Commit(&Batch{Base: 100, State: s.State(), Entries: []EntryEffect{{ID: 2, IsNew: true, stored: secret}}}))
	check(t, s.Commit(&Batch{Base: 100, State: s.State(), Entries: []EntryEffect{{ID: 2}}, Purge: []string{uuidOf(2)}}))

	t.Run("opens, is scrubbed, and closes with a list", func(t *testing.T) {
		dir := killed(t, s, func(file []byte) []byte { return file })
		for _, open := range []func(string) (*Store, error){OpenReadOnly, Open} {
			again, err := open(dir)
			check(t, err)
			_, err = again.Check()
			check(t, errors.Join(err, again.Close()))
		}
		file, err := os.ReadFile(filepath.Join(dir, fileName))
		check(t, err)
		if bytes.Contains(file, []byte(secret)) {
			t.Error("a free page holds the purged value")
		}
		if native.Uint64(file[freelistAt:]) == noFreelist && native.Uint64(file[os.Getpagesize()+freelistAt:]) == noFreelist {
			t.Error("neither header has a list")
		}
	})
	t.Run("is refused before bbolt meets a key out of order", func(t *testing.T) {
		for _, revision := range []uint64{0, 49, 1000} {
			_, err := Open(killed(t, s, func(file []byte) []byte {
				return bytes.ReplaceAll(file, Change{Revision: 50}.key(), Change{Revision: revision}.key())
			}))
			if err == nil || !strings.Contains(err.Error(), "has a key out of order") {
				t.Errorf("with revision %d for 50: %v", revision, err)
			}
		}
	})
}
