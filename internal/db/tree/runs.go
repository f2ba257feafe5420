package tree

import (
	"iter"
	"math"
	"slices"
	"sort"
)

// blockSize is how many consecutive IDs share a posting.
const blockSize = 64

// posting has a bit for each entry of a block that has a value with some hash.
// So a value that many entries share takes little room. Its key is the hash, and then the block's number.
type posting struct{ key, bits uint64 }

func postingOf(hash uint32, id uint64) posting {
	return posting{uint64(hash)<<32 | id/blockSize, bitOf(id)}
}

func bitOf(id uint64) uint64 { return 1 << (id % blockSize) }

func (p posting) hash() uint32    { return uint32(p.key >> 32) }
func (p posting) firstID() uint64 { return (p.key & math.MaxUint32) * blockSize }

// run is postings in the order of their keys. It never changes.
type run struct {
	postings []posting
	// starts cuts the hashes into equal ranges, and has where each begins and the last ends.
	// A search of the whole run would miss the CPU's cache at most steps.
	starts []uint32
	// lastID is at least the highest in it.
	lastID uint64
}

func newRun(postings []posting, lastID uint64) run {
	const perRange = 8
	r := run{postings, make([]uint32, len(postings)/perRange+2), lastID}
	for _, p := range postings {
		r.starts[r.rangeOf(p.key)+1]++
	}
	for i := range r.starts[1:] {
		r.starts[i+1] += r.starts[i]
	}
	return r
}

func (r run) rangeOf(key uint64) uint64 { return key >> 32 * uint64(len(r.starts)-1) >> 32 }

// from returns the postings from a key on.
func (r run) from(key uint64) []posting {
	start, end := r.starts[r.rangeOf(key)], r.starts[r.rangeOf(key)+1]
	skipped := sort.Search(int(end-start), func(i int) bool { return r.postings[int(start)+i].key >= key })
	return r.postings[int(start)+skipped:]
}

// runs hold a bit if an odd number of them has it. Each is less than half as long as the one before.
type runs []run

// with returns the runs and some later postings, which are sorted.
func (all runs) with(later []posting, lastID uint64) runs {
	first, size := len(all), len(later)
	for ; first > 0 && 2*size >= len(all[first-1].postings); first-- {
		size += len(all[first-1].postings)
	}

	// What has been combined so far lies at the end of one array, and the next run fits before it.
	room := make([]posting, size)
	combined := room[size-copy(room[size-len(later):], later):]
	for _, earlier := range slices.Backward(all[first:]) {
		combined = combine(room[size-len(combined)-len(earlier.postings):][:0], earlier.postings, combined)
		combined = room[size-copy(room[size-len(combined):], combined):]
	}
	if len(combined) < size*3/4 {
		combined = slices.Clone(combined)
	}
	return append(all[:first:first], newRun(combined, lastID))
}

// combine takes sorted postings, and gives dst one for each key that has bits left. Its writing never overtakes
// its reading, so dst may start where a does, or as far before b as a is long.
func combine(dst, a, b []posting) []posting {
	for len(a)+len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && b[0].key < a[0].key {
			a, b = b, a
		}
		if last := len(dst) - 1; last < 0 || dst[last].key != a[0].key {
			dst = append(dst, a[0])
		} else if dst[last].bits ^= a[0].bits; dst[last].bits == 0 {
			dst = dst[:last]
		}
		a = a[1:]
	}
	return dst
}

func (all runs) holds(hash uint32, id uint64) (isSet bool) {
	wanted := postingOf(hash, id)
	for _, r := range all {
		if id > r.lastID {
			continue
		}
		if found := r.from(wanted.key); len(found) > 0 && found[0].key == wanted.key && found[0].bits&wanted.bits != 0 {
			isSet = !isSet
		}
	}
	return isSet
}

// under yields the postings of a hash, in the order of their blocks.
func (all runs) under(hash uint32) iter.Seq[posting] {
	return func(yield func(posting) bool) {
		rests := make([][]posting, 0, 16)
		for _, r := range all {
			rests = append(rests, r.from(postingOf(hash, 0).key))
		}
		for {
			next, found := posting{}, false
			for _, rest := range rests {
				if len(rest) > 0 && rest[0].hash() == hash && (!found || rest[0].key < next.key) {
					next.key, found = rest[0].key, true
				}
			}
			for i, rest := range rests {
				if found && len(rest) > 0 && rest[0].key == next.key {
					next.bits, rests[i] = next.bits^rest[0].bits, rest[1:]
				}
			}
			if !found || !yield(next) {
				return
			}
		}
	}
}
