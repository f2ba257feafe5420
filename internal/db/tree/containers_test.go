package tree

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/muster/internal/testkit"
	"example.com/muster/schema"
)

// changeAtRandom grows a container and shrinks it to nothing, twice, in versions that are all checked at the end.
func changeAtRandom[Container any](t *testing.T, c Container, clone func(Container) Container, set func(c *Container, number int, node *Node), check func(c Container, want map[int]*Node)) {
	t.Helper()
	s, err := schema.New()
	testkit.Check(t, err)
	const numbers, rounds, changes = 3000, 80, 400
	random, held := rand.New(rand.NewPCG(1, 0)), map[int]*Node{}
	var checks []func()
	for round := range rounds {
		c, held = clone(c), maps.Clone(held)
		for i := range changes {
			number := random.IntN(numbers)
			if round%2 == 0 { // neighbours, which empty and fill whole pages
				number = (round/2*changes + i) % numbers
			}
			if round/(rounds/4)%2 == 1 {
				delete(held, number)
			} else {
				held[number] = &Node{Entry: schema.Entry{DN: s.MustParseDN(fmt.Sprintf("cn=%05d", number))}, ID: uint64(number)}
			}
			set(&c, number, held[number])
		}
		version, want := c, held
		checks = append(checks, func() { check(version, want) })
	}
	testkit.Equal(t, "what is left", len(held), 0)
	for _, check := range checks {
		check()
	}
}

func inOrder(nodes map[int]*Node) (sorted []*Node) {
	for _, number := range slices.Sorted(maps.Keys(nodes)) {
		sorted = append(sorted, nodes[number])
	}
	return sorted
}

func TestEachVersionOfTheNamesHoldsItsOwn(t *testing.T) {
	key := func(number int) string { return fmt.Sprintf("cn=%05d,", number) }
	set := func(n *names, number int, node *Node) {
		if node == nil {
			n.delete(key(number))
		} else {
			n.set(node)
		}
	}
	changeAtRandom(t, newNames(), names.clone, set, func(n names, want map[int]*Node) {
		sorted := inOrder(want)
		w := Walk{keys: n}
		w.ahead, w.next = n.from("")
		testkit.Equal(t, "a walk is complete", slices.Equal(slices.Collect(w.All), sorted), true)
		for number := range 3000 {
			testkit.Equal(t, "the entry", n.get(key(number)), want[number])
			for len(sorted) > 0 && int(sorted[0].ID) < number {
				sorted = sorted[1:]
			}
			if from, _ := n.from(key(number)); !slices.Equal(from[:min(1, len(from))], sorted[:min(1, len(sorted))]) {
				t.Fatalf("a walk from %d starts elsewhere", number)
			}
		}
		if len(want) == 0 {
			testkit.Equal(t, "pages below an empty root", len(n.root.children), 0)
		}
	})
}

func TestEachVersionOfAnIDMapHoldsItsOwn(t *testing.T) {
	for _, id := range []func(int) uint64{
		func(number int) uint64 { return uint64(number) },
		func(number int) uint64 { return uint64(number) * uint64(number) << 40 },
	} {
		set := func(m *IDMap[Node], number int, node *Node) { m.Set(id(number), node) }
		changeAtRandom(t, IDMap[Node]{}, IDMap[Node].Clone, set, func(m IDMap[Node], want map[int]*Node) {
			testkit.Equal(t, "the length", m.Len(), len(want))
			testkit.Equal(t, "all values come in order", slices.Equal(m.Values(), inOrder(want)), true)
			testkit.Equal(t, "it is empty", m.root == nil, len(want) == 0)
			for number := range 4000 {
				testkit.Equal(t, "the value", m.Get(id(number)), want[number])
			}
		})
	}
}

func TestRunsHoldWhatWasFlippedAnOddNumberOfTimes(t *testing.T) {
	const hashes, ids = 50, 2000
	random, want := rand.New(rand.NewPCG(1, 0)), map[flip]bool{}
	hash := func(i int) uint32 { return uint32(i) * 0x9e3779b1 }
	p := &postings{lastID: ids}
	for round := range 200 {
		for range random.IntN(600) {
			f := flip{random.Uint64N(ids), hash(random.IntN(hashes))}
			p.note(f)
			want[f] = !want[f]
		}
		if round%20 != 19 {
			continue
		}
		p.flush()
		for i := range hashes {
			got := map[uint64]uint64{}
			for block := range p.runs.under(hash(i)) {
				got[block.firstID()] = block.bits
			}
			for id := range uint64(ids) {
				testkit.Equal(t, "a bit that is asked for", p.runs.holds(hash(i), id), want[flip{id, hash(i)}])
				testkit.Equal(t, "a bit that is listed", got[id-id%blockSize]&bitOf(id) != 0, want[flip{id, hash(i)}])
			}
		}
		testkit.Equal(t, "the runs are few", len(p.runs) < 10, true)
	}
}
