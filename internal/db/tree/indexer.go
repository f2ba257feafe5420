package tree

import (
	"hash/maphash"
	"slices"

	"github.com/tidwall/btree"

	"example.com/muster/schema"
)

// IndexValues builds the equality index, which Swap keeps current from then on.
func (t *Tree) IndexValues() {
	index := newIndexer(t.Schema)
	for node := range t.All {
		index.add(node)
	}
	t.postings = index.finish()
}

// indexer builds the equality index at once, which is several times faster than by flips.
type indexer struct {
	*postings
	all []posting
	// latest holds the attributes of the entry before, which mostly has the same ones.
	latest []hashedAttribute
	// inBlock finds by hash the postings of the present block.
	inBlock map[uint32]int
}

type hashedAttribute struct {
	name   string
	values schema.Values
	hashes []uint32
}

func newIndexer(s *schema.Schema) *indexer {
	return &indexer{postings: &postings{schema: s, seed: maphash.MakeSeed(), repeats: btree.NewMap[string, int](degree)}, inBlock: map[uint32]int{}}
}

// add takes entries in the order of their IDs.
func (x *indexer) add(node *Node) {
	if node.ID/blockSize != x.lastID/blockSize {
		clear(x.inBlock)
	}
	x.lastID = node.ID

	position := 0
	for name, values := range node.Attributes() {
		if position == len(x.latest) {
			x.latest = append(x.latest, hashedAttribute{})
		}
		a := &x.latest[position]
		position++
		if a.values != values || a.name != name {
			*a = hashedAttribute{name, values, x.appendHashes(a.hashes[:0], name, values)}
		}
		for _, hash := range a.hashes {
			x.file(hash, node.ID)
		}
	}
}

func (x *indexer) file(hash uint32, id uint64) {
	switch i, found := x.inBlock[hash]; {
	case !found:
		if len(x.all) == cap(x.all) { // append would copy so many more often
			x.all = slices.Grow(x.all, len(x.all))
		}
		x.inBlock[hash], x.all = len(x.all), append(x.all, postingOf(hash, id))
	case x.all[i].bits&bitOf(id) != 0:
		x.repeat(hash, id, +1)
	default:
		x.all[i].bits |= bitOf(id)
	}
}

func (x *indexer) finish() *postings {
	x.runs = runs{newRun(sortedByHash(x.all), x.lastID)}
	return x.postings
}

// sortedByHash takes postings in the order of their blocks, and spoils them. It is a
// radix sort, since a start has millions.
func sortedByHash(postings []posting) []posting {
	from, to := postings, make([]posting, len(postings))
	for _, shift := range [...]uint{32, 43, 54} {
		const digits = 1 << 11
		var places [digits]int
		for _, p := range from {
			places[p.key>>shift%digits]++
		}
		start := 0
		for digit, count := range places {
			places[digit], start = start, start+count
		}
		for _, p := range from {
			place := &places[p.key>>shift%digits]
			to[*place] = p
			*place++
		}
		from, to = to, from
	}
	return from
}
