package access

import (
	"slices"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/internal/wire/ber"
	"example.com/muster/schema"
)

// An audience says who could read an entry when it changed, and outlasts the
// entries that said so. It is a BER sequence with one set of DNs for each closed
// entry on the way; a reader must be in every set. A private entry adds a
// sequence of those who were granted it. "" stands for unknown.

// Everyone is the audience of an open entry.
var Everyone = string(ber.AppendString(nil, ber.Sequence, ""))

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
func NewAudiences(t *tree.Tree) *Audiences { return &Audiences{tree: t} }

// prepare makes the maps, which most commands do without.
func (a *Audiences) prepare() {
	if a.sets == nil {
		a.closed, a.managers, a.sets = map[string][]string{}, map[string]map[string]bool{}, map[string]string{}
	}
}

// Note takes in a state that an entry had before or during the command, or nil.
func (a *Audiences) Note(node *tree.Node) {
	if node == nil || !node.Has(model.AttrReader) && managersOf(node) == nil {
		return
	}
	a.prepare()
	key := node.DN.Key()
	if readers := node.Values(model.AttrReader).Slice(); len(readers) > 0 && !a.tree.IsPrivateAnyway(node) {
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
	return append(node.Values(model.AttrOwner).Slice(), node.Values(model.AttrRegistrar).Slice()...)
}

// Of returns the audience of a change between two states; either may be nil.
func (a *Audiences) Of(before, after *tree.Node) string {
	var sets, grants string
	for _, node := range [...]*tree.Node{before, after} {
		if node == nil {
			continue
		}
		if len(a.closed) > 0 || a.tree.IsClosed(node.DN) {
			sets = join(sets, a.setsAt(node.DN))
		}
		if a.tree.IsDocument(node) || model.Withholds(node.Entry, model.WithheldEntry) {
			grants = join(grants, a.grantsOf(node))
		}
	}
	if sets+grants == "" {
		return Everyone
	}
	return string(ber.AppendString(nil, ber.Sequence, sets+grants))
}

func join(sets, further string) string {
	if further == sets {
		return sets
	}
	return sets + further
}

// grantsOf lists the owners and readers of a private entry.
func (a *Audiences) grantsOf(node *tree.Node) string {
	names := node.Values(model.AttrOwner).Slice()
	for _, at := range granting(a.tree, node) {
		names = append(names, at.Values(model.AttrReader).Slice()...)
	}
	for dn := node.DN.Parent(); dn.Within(a.tree.Suffix); dn = dn.Parent() {
		if above := a.tree.Get(dn); above != nil {
			names = append(names, above.Values(model.AttrOwner).Slice()...)
		}
	}
	names = slices.DeleteFunc(names, model.IsAnyone)
	if model.Lists(node.Entry, model.Anyone) && !model.Withholds(node.Entry, model.WithheldEntry) {
		names = []string{model.Anyone}
	}
	return encodeNames(ber.Sequence, names)
}

func (a *Audiences) setsAt(dn schema.DN) string {
	a.prepare()
	sets, known := a.sets[dn.Key()]
	if known || !dn.Within(a.tree.Suffix) {
		return sets
	}
	sets = a.setsAt(dn.Parent())
	readers, isClosed := a.closed[dn.Key()]
	if node := a.tree.Get(dn); !isClosed && node != nil {
		readers, isClosed = node.Values(model.AttrReader).Slice(), node.Has(model.AttrReader) && !a.tree.IsPrivateAnyway(node)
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
	return encodeNames(ber.Set, names)
}

func encodeNames(tag byte, names []string) string {
	slices.Sort(names)
	var set []byte
	for _, name := range slices.Compact(names) {
		set = ber.AppendString(set, ber.OctetString, name)
	}
	return string(ber.AppendString(nil, tag, string(set)))
}

// IsIn reports whether the subject, with its present groups, is in an audience.
// A name does not count if hasPassed says that it has since passed to another entry.
func (r *Rights) IsIn(audience string, hasPassed func(schema.DN) bool) bool {
	if r.ReadsAll() || audience == "" {
		return r.ReadsAll()
	}
	for sets, _ := ber.Cut(audience); sets != ""; {
		isGrants := sets[0] == ber.Sequence
		var set string
		if set, sets = ber.Cut(sets); !r.isInSet(set, isGrants, hasPassed) {
			return false
		}
	}
	return true
}

// ListsGrants reports whether an audience says who was granted a private entry.
// Those of format 2 do not.
func ListsGrants(audience string) bool {
	if audience == "" {
		return false
	}
	for sets, _ := ber.Cut(audience); sets != ""; _, sets = ber.Cut(sets) {
		if sets[0] == ber.Sequence {
			return true
		}
	}
	return false
}

func (r *Rights) isInSet(set string, isGrants bool, hasPassed func(schema.DN) bool) bool {
	for set != "" {
		var name string
		if name, set = ber.Cut(set); isGrants && name == model.Anyone {
			return true
		}
		if dn, err := r.tree.Schema.ParseDN(name); err == nil && r.names[dn.Key()] && !hasPassed(dn) {
			return true
		}
	}
	return false
}
