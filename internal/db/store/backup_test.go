package store

import (
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/muster/internal/testkit"
)

func changesIn(t *testing.T, s *Store, bucket []byte) (all []Change) {
	t.Helper()
	check(t, s.changes(bucket, nil, func(change Change) error {
		all = append(all, change)
		return nil
	}))
	return all
}

func TestBackupHoldsTheHistoryAsCaptured(t *testing.T) {
	s := newStore(t)
	change := Change{UUID: "a", Added: strings.Repeat("x", backupStep/4)}
	repeat(t, s, 20, change)
	trim(t, s, Retention{Changes: 10, Bytes: math.MaxInt64})
	log, versions, state := changesIn(t, s, logBucket), changesIn(t, s, versionsBucket), s.State()

	capture, err := s.Capture()
	check(t, err)
	repeat(t, s, 2, change)
	trim(t, s, Retention{Changes: 1, Bytes: math.MaxInt64})
	backup, err := capture.Spool(t.Context(), nil)
	check(t, err)
	defer backup.Close()
	capture.Release()
	trim(t, s, Retention{Changes: 1, Bytes: math.MaxInt64})
	wantRevisions(t, s, logBucket, 22)

	dir := t.TempDir()
	check(t, Restore(t.Context(), dir, backup, func(string, time.Time) error { return nil }))
	restored, err := OpenReadOnly(dir)
	check(t, err)
	defer restored.Close()
	changes, err := restored.Check()
	check(t, err)
	if changes != 10 || restored.State() != state ||
		!slices.Equal(changesIn(t, restored, logBucket), log) || !slices.Equal(changesIn(t, restored, versionsBucket), versions) {
		t.Errorf("the restored history differs: %d changes up to %+v, want 10 up to %+v", changes, restored.State(), state)
	}
}

func backupOf(t *testing.T, s *Store) io.Reader {
	t.Helper()
	capture, err := s.Capture()
	check(t, err)
	defer capture.Release()
	backup, err := capture.Spool(t.Context(), nil)
	check(t, err)
	t.Cleanup(func() { _ = backup.Close() })
	return backup
}

func TestARestoreThatEndsInTheJournalMakesNoStore(t *testing.T) {
	dir := t.TempDir()
	err := Restore(t.Context(), dir, backupOf(t, newStore(t)), func(draftDir string, _ time.Time) error {
		draft, err := Open(draftDir)
		check(t, err)
		put(t, draft, 100)
		put(t, draft, 100)
		check(t, draft.db.Load().Close()) // so that the last checkpoint fails, as on a full disk
		return draft.Close()
	})
	testkit.WantError(t, err, "cannot finish the store")
	left, err := os.ReadDir(dir)
	check(t, err)
	testkit.Equal(t, "the files that it leaves", len(left), 0)
}
