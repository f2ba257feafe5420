package access

import (
	"slices"

	"example.com/muster/internal/ber"
	"example.com/muster/internal/tree"
	"example.com/muster/schema"
)

// An audience says who could read an entry when it changed, and outlasts the
// entries that said so. It is a BER sequence with one set of DNs for each closed
// entry on the way; a reader must be in every set. "" stands for unknown.
var everyone = string(ber.AppendString(nil, ber.Sequence, ""))

// Audiences works out the audiences of one command's changes.
type Audiences struct {
	tree *tree.Tree
	// closed holds, by key, the readers that all closed states of an entry share.
	closed map[string][]string
	// managers holds, by key, the owners and registrars of touched entries.
	managers map[string]map[string]bool
	// sets remembers the encoded sets at and above a key.
	sets map[string]string
}

// NewAudiences takes the tree as the command leaves it.
func NewAudiences(t *tree.Tree) *Audiences {
	return &Audiences{t, map[string][]string{}, map[string]map[string]bool{}, map[string]string{}}
}

// Note takes in a state that an entry had before or during the command, or nil.
func (a *Audiences) Note(node *tree.Node) {
	if node == nil {
		return
	}
	key := node.DN.Key()
	if readers := node.Values("musterReader").Slice(); len(readers) > 0 {
		if earlier, seen := a.closed[key]; seen {
			slices.Sort(readers)
			readers = slices.DeleteFunc(earlier, func(name string) bool {
				_, stays := slices.BinarySearch(readers, name)
				return !stays
			})
		}
		a.closed[key] = readers
	}
	for _, name := range managersOf(node) {
		if a.managers[key] == nil {
			a.managers[key] = map[string]bool{}
		}
		a.managers[key][name] = true
	}
}

func managersOf(node *tree.Node) []string {
	return append(node.Values("musterOwner").Slice(), node.Values("musterRegistrar").Slice()...)
}

// Of returns the audience of a change between two states; either may be nil.
func (a *Audiences) Of(before, after *tree.Node) string {
	var sets string
	for _, node := range [...]*tree.Node{before, after} {
		if node == nil || len(a.closed) == 0 && !a.tree.IsClosed(node.DN) {
			continue
		}
		if further := a.setsAt(node.DN); further != sets {
			sets += further
		}
	}
	if sets == "" {
		return everyone
	}
	return string(ber.AppendString(nil, ber.Sequence, sets))
}

func (a *Audiences) setsAt(dn schema.DN) string {
	sets, known := a.sets[dn.Key()]
	if known || !dn.Within(a.tree.Suffix) {
		return sets
	}
	sets = a.setsAt(dn.Parent())
	readers, isClosed := a.closed[dn.Key()]
	if node := a.tree.Get(dn); !isClosed && node != nil {
		readers, isClosed = node.Values("musterReader").Slice(), node.Has("musterReader")
	}
	if isClosed {
		sets += a.encodeSet(dn, slices.Clone(readers))
	}
	a.sets[dn.Key()] = sets
	return sets
}

func (a *Audiences) encodeSet(dn schema.DN, names []string) string {
	for ; dn.Within(a.tree.Suffix); dn = dn.Parent() {
		for name := range a.managers[dn.Key()] {
			names = append(names, name)
		}
		if node := a.tree.Get(dn); node != nil {
			names = append(names, managersOf(node)...)
		}
	}
	slices.Sort(names)
	var set []byte
	for _, name := range slices.Compact(names) {
		set = ber.AppendString(set, ber.OctetString, name)
	}
	return string(ber.AppendString(nil, ber.Set, string(set)))
}

// IsIn reports whether the subject, with its present groups, is in an audience.
func (r *Rights) IsIn(audience string) bool {
	if readsAll := r.admin || r.replicator; readsAll || audience == "" {
		return readsAll
	}
	for sets, _ := ber.Cut(audience); sets != ""; {
		var set string
		if set, sets = ber.Cut(sets); !r.isInSet(set) {
			return false
		}
	}
	return true
}

func (r *Rights) isInSet(set string) bool {
	for set != "" {
		var name string
		name, set = ber.Cut(set)
		if dn, err := r.tree.Schema.ParseDN(name); err == nil && r.names[dn.Key()] {
			return true
		}
	}
	return false
}
