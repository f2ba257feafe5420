package store

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"example.com/muster/internal/wire/ber"
	"example.com/muster/schema"
)

func indexedStore(t *testing.T) *Store {
	t.Helper()
	s := newStore(t)
	names, err := schema.Restore("")
	check(t, err)
	s.UseSchema(names)
	s.db.Load().NoSync = true
	return s
}

func index(t *testing.T, s *Store) {
	t.Helper()
	for s.IndexIsDue() {
		check(t, s.Index())
	}
}

func named(dn string, size int) string {
	return string(ber.AppendString(nil, ber.OctetString, dn)) + strings.Repeat("v", size)
}

func uuidOf(number int) string { return fmt.Sprintf("%036x", number) }

func drain(t *testing.T, step func() ([]Change, bool, error)) (places []place) {
	t.Helper()
	for more := true; more; {
		changes, further, err := step()
		check(t, err)
		for _, change := range changes {
			places = append(places, change.place())
		}
		more = further
	}
	return places
}

func TestALookupFindsWhatAPassFinds(t *testing.T) {
	s, random := indexedStore(t), rand.New(rand.NewPCG(1, 2))
	name := func() string { return fmt.Sprintf("cn=e%d,ou=u%d", random.IntN(300), random.IntN(30)) }
	for range 12 {
		changes := make([]Change, 1000)
		for i := range changes {
			before, after := name(), name()
			changes[i] = Change{UUID: uuidOf(random.IntN(3000)), Removed: named(before, 0), Added: named([]string{before, after}[random.IntN(2)], 0), Transient: true}
		}
		changes[random.IntN(len(changes))].Added += strings.Repeat("v", runBytes)
		repeat(t, s, 1, changes...)
		index(t, s)
	}
	trim(t, s, Retention{Changes: 7000, Bytes: math.MaxInt64})
	type decoded struct {
		Change
		before, after schema.DN
	}
	var all []decoded
	check(t, s.Changes(0, func(c Change) error {
		before, after := c.Names()
		all = append(all, decoded{c, s.names.MustParseDN(before), s.names.MustParseDN(after)})
		return nil
	}))
	for range 3 {
		some := all[random.IntN(len(all))]
		for kind, c := range map[string]struct {
			lookup Lookup
			picks  func(decoded) bool
		}{
			"UUID":    {Lookup{UUIDs: []string{some.UUID}}, func(c decoded) bool { return c.UUID == some.UUID }},
			"named":   {Lookup{Named: []schema.DN{some.after}}, func(c decoded) bool { return c.before.Equal(some.after) || c.after.Equal(some.after) }},
			"vacated": {Lookup{Vacated: []schema.DN{some.before}}, func(c decoded) bool { return c.before.Equal(some.before) && c.Vacates() }},
			"below": {Lookup{Below: []schema.DN{some.after.Parent()}}, func(c decoded) bool {
				return c.before.Within(some.after.Parent()) || c.after.Within(some.after.Parent())
			}},
		} {
			first, last := some.Revision-uint64(random.IntN(5)), some.Revision+uint64(random.IntN(5))
			var want []place
			for _, change := range all {
				if first <= change.Revision && change.Revision <= last && c.picks(change) {
					want = append(want, change.place())
				}
			}
			forward, err := s.Read(first, last, &c.lookup)
			check(t, err)
			backward, err := s.Read(first, last, &c.lookup)
			check(t, err)
			reversed := drain(t, backward.Previous)
			slices.Reverse(reversed)
			if got := drain(t, forward.Next); !slices.Equal(got, want) || !slices.Equal(reversed, want) {
				t.Errorf("%s: got %v, and backwards %v, want %v", kind, got, reversed, want)
			}
		}
	}
	check(t, s.view(func(tx reading) error {
		if count := tx.Bucket(indexBucket).Stats().KeyN; count != 1 {
			t.Errorf("%d segments are left of two, of which the log has dropped one", count)
		}
		return nil
	}))
}

func TestAReaderMissesNoVersionWhileTheLogIsTrimmed(t *testing.T) {
	s, uuid := indexedStore(t), uuidOf(1)
	repeat(t, s, 30, Change{UUID: uuid, Added: named("cn=a", historyChunk/3)})
	r, err := s.Read(1, 30, &Lookup{UUIDs: []string{uuid}})
	check(t, err)
	r.WithVersions([]string{uuid})
	left := int64(30)
	got := drain(t, func() ([]Change, bool, error) {
		defer func() {
			left = max(0, left-7)
			trim(t, s, Retention{Changes: left, Bytes: math.MaxInt64, VersionBytes: math.MaxInt64})
		}()
		return r.Next()
	})
	for i := range uint64(30) {
		if len(got) != 30 || got[i].revision != i+1 {
			t.Fatalf("got %v", got)
		}
	}
}

func TestTheLargestHoldersLoseVersionsFirstAndABackupSaysSo(t *testing.T) {
	s, small, large := indexedStore(t), uuidOf(1), uuidOf(2)
	repeat(t, s, 20, Change{UUID: small, Added: named("cn=small", 10)}, Change{UUID: large, Removed: named("cn=old", 0), Added: named("cn=large", 10_000)})
	trim(t, s, Retention{VersionBytes: 64_000})
	check(t, s.Replace(t.Context(), backupOf(t, s)))
	index(t, s)

	kept, err := s.Versions(small)
	check(t, err)
	if len(kept.Versions) != 20 || kept.Capped {
		t.Errorf("the small entry has %d versions", len(kept.Versions))
	}
	kept, err = s.Versions(large)
	check(t, err)
	if len(kept.Versions) != 5 || !kept.Capped || kept.Floor.Revision != 15 || kept.Floor.CSN != csnAt(15, 1) {
		t.Errorf("the large entry has %d versions above %+v", len(kept.Versions), kept.Floor)
	}
	if _, total, _ := s.survey(); total != s.counts.VersionBytes {
		t.Errorf("the versions have %d bytes, and are counted as %d", total, s.counts.VersionBytes)
	}
	renamed := func() int {
		uuids, ok, err := s.KeptBy(Lookup{Vacated: []schema.DN{s.names.MustParseDN("CN=Old")}})
		check(t, err)
		if !ok {
			t.Error("the renames are not indexed")
		}
		return len(uuids)
	}
	if count := renamed(); count != 5 {
		t.Errorf("the index has %d renames, want 5", count)
	}
	repeat(t, s, 1, Change{UUID: large, Removed: named("cn=large", 0)})
	trim(t, s, Retention{VersionBytes: 64_000})
	if kept, _ = s.Versions(large); kept.Capped || renamed() > 0 {
		t.Error("a deleted entry has left traces")
	}
}

func TestADamagedIndexIsNotBelieved(t *testing.T) {
	s := indexedStore(t)
	repeat(t, s, 1, Change{UUID: uuidOf(1), Added: named("cn=a", segmentBytes)})
	index(t, s)
	flip := func() {
		check(t, s.db.Load().Update(func(tx *bolt.Tx) error {
			key, record := tx.Bucket(indexBucket).Cursor().First()
			record = bytes.Clone(record)
			record[len(record)/2] ^= 1
			return tx.Bucket(indexBucket).Put(key, record)
		}))
	}
	flip()
	defer flip()
	_, readErr := s.Read(1, 1, &Lookup{UUIDs: []string{uuidOf(1)}})
	_, checkErr := s.Check()
	for _, err := range []error{readErr, checkErr} {
		if err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("got %v", err)
		}
	}
}
