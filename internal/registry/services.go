package registry

import (
	"iter"

	"github.com/tidwall/btree"

	"example.com/muster/internal/db/tree"
)

// services holds each by the ID of its entry, which is never 0. Names lead to IDs, so that a change
// of an instance copies a path in only one of the trees, and compares no text for it.
type services struct {
	byID tree.IDMap[Service]
	// byKey has every service by its DN's key, and byPath only those that anyone may read.
	byKey, byPath *btree.Map[string, uint64]
}

func newServices() services {
	return services{byKey: btree.NewMap[string, uint64](degree), byPath: btree.NewMap[string, uint64](degree)}
}

func (all *services) clone() services {
	return services{all.byID.Clone(), tree.Fork(all.byKey), tree.Fork(all.byPath)}
}

// within yields the service with that key, or those in the namespace with it.
func (all *services) within(key string) iter.Seq[*Service] {
	return func(yield func(*Service) bool) {
		withPrefix(all.byKey, key)(func(id uint64) bool { return yield(all.byID.Get(id)) })
	}
}

// replace puts one version of a service in the place of another; either may be nil.
func (all *services) replace(old, current *Service) {
	if old != nil && current != nil && old.settings == current.settings {
		all.byID.Set(current.id, current)
		return
	}
	if old.isPublic() {
		all.byPath.Delete(old.path)
		all.byPath.Delete(old.rfc2782Path)
	}
	if old != nil {
		all.byID.Set(old.id, nil)
		all.byKey.Delete(old.key)
	}
	if current != nil {
		all.byID.Set(current.id, current)
		all.byKey.Set(current.key, current.id)
	}
	if current.isPublic() {
		all.byPath.Set(current.path, current.id)
		all.byPath.Set(current.rfc2782Path, current.id)
	}
}
