package registry

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"
)

// indexed is what the catalog keeps under keys whose prefixes mean something.
type indexed interface {
	uint64 | *View | *Instance | *Document | requirement | int
}

// withPrefix yields the values whose keys start with prefix.
func withPrefix[V indexed](index *btree.Map[string, V], prefix string) iter.Seq[V] {
	return func(yield func(V) bool) {
		index.Ascend(prefix, func(key string, value V) bool { return strings.HasPrefix(key, prefix) && yield(value) })
	}
}

func hasPrefix[V indexed](index *btree.Map[string, V], prefix string) (found bool) {
	index.Ascend(prefix, func(key string, _ V) bool {
		found = strings.HasPrefix(key, prefix)
		return false
	})
	return found
}

// around is withPrefix, from the key prefix+first and round again to it.
func around[V indexed](index *btree.Map[string, V], prefix, first string, yield func(V) bool) {
	pivot, more := prefix+first, true
	index.Ascend(pivot, func(key string, value V) bool {
		if !strings.HasPrefix(key, prefix) {
			return false
		}
		more = yield(value)
		return more
	})
	if more {
		index.Ascend(prefix, func(key string, value V) bool { return key < pivot && yield(value) })
	}
}

// findPrefix returns the value whose key is the start of path, and the rest of
// path. No key may be the start of another, so only the nearest one below counts.
func findPrefix[V indexed](index *btree.Map[string, V], path string) (found V, rest string) {
	index.Descend(path, func(key string, value V) bool {
		if after, ok := strings.CutPrefix(path, key); ok {
			found, rest = value, after
		}
		return false
	})
	return found, rest
}
