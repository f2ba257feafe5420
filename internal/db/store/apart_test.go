package store

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/muster/schema"
)

func TestLargeValuesKeepTheFileNearItsContent(t *testing.T) {
	const size, documents, limit = 128 << 10, 4, 16 * 128 << 10
	s := newStore(t)
	s.db.Load().NoSync = true
	value := strings.Repeat("v", size)
	for i := range uint64(100) {
		state := State{Revision: i + 1, CSN: csnAt(i+1, 0)}
		check(t, s.Commit(&Batch{
			Base: i, State: state, Entries: []EntryEffect{{ID: i % documents, Entry: &schema.Entry{}, IsNew: i < documents, Flaw: value}},
			Log: []Change{{Revision: state.Revision, CSN: state.CSN, UUID: uuidOf(int(i % documents)), Removed: named("cn=a", size), Added: named("cn=a", size)}},
		}))
		trim(t, s, Retention{Changes: math.MaxInt64, Bytes: limit * 3 / 4, VersionBytes: limit / 4})
	}
	check(t, s.view(func(tx reading) error { // the file itself is longer, as it grows in steps
		if content := int64(limit + documents*size); tx.Size() > content*3/2 {
			t.Errorf("the pages take %d bytes for %d", tx.Size(), content)
		}
		return nil
	}))
}

func TestAnEntryMayGrowShrinkAndGoWithinOneCommit(t *testing.T) {
	s, random := newStore(t), rand.New(rand.NewPCG(3, 4))
	s.db.Load().NoSync = true
	sizes := map[uint64]int{}
	for range 60 {
		batch := &Batch{}
		for range 1 + random.IntN(6) {
			id, size := random.Uint64N(3), []int{0, 10, apartFrom, 2 * apartFrom}[random.IntN(4)]
			effect := EntryEffect{ID: id, Entry: &schema.Entry{}, IsNew: sizes[id] == 0, Flaw: strings.Repeat("v", size)}
			if size == 0 {
				effect.Entry = nil
			}
			if size+sizes[id] > 0 {
				batch.Entries, sizes[id] = append(batch.Entries, effect), size
			}
		}
		check(t, s.Commit(batch))
		check(t, s.Entries(func(id uint64, entry string) error {
			if got := strings.Count(entry, "v"); got != sizes[id] {
				t.Errorf("entry %d has %d bytes, want %d", id, got, sizes[id])
			}
			return nil
		}))
	}
	check(t, s.db.Load().View(s.readMeta)) // which finds a page that is neither used nor free
}
