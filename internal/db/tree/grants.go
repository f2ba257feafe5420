package tree

import (
	"cmp"
	"encoding/binary"
	"strings"

	"github.com/tidwall/btree"

	"example.com/muster/internal/model"
	"example.com/muster/internal/util/memo"
	"example.com/muster/schema"
)

// grants indexes what every access decision asks about.
type grants struct {
	// closed holds by key the entries that their musterReader closes, and shared the others that have one.
	closed, shared *btree.Map[string, *Node]
	// withheld counts the entries with a musterWithheld.
	withheld int
	// memberships holds a member's key, a NUL and the group's ID. The value
	// counts the attributes that name the member.
	memberships *btree.Map[string, int]
	// claims holds the ID of each Claim's holder.
	claims *btree.Map[string, uint64]
	// managers holds the entries with a musterOwner or a musterRegistrar, by key.
	managers *btree.Map[string, Managers]
	// groups remembers the results of GroupsOf until a membership changes.
	groups *memo.Table[map[string]bool]
}

// Managers holds the keys of an entry's owners and registrars.
type Managers struct{ Owners, Registrars map[string]bool }

func newGrants() grants {
	return grants{
		closed: btree.NewMap[string, *Node](degree), shared: btree.NewMap[string, *Node](degree),
		memberships: btree.NewMap[string, int](degree), claims: btree.NewMap[string, uint64](degree),
		managers: btree.NewMap[string, Managers](degree), groups: &memo.Table[map[string]bool]{},
	}
}

func (g *grants) clone() grants {
	return grants{Fork(g.closed), Fork(g.shared), g.withheld, Fork(g.memberships), Fork(g.claims), Fork(g.managers), g.groups}
}

func (g *grants) update(t *Tree, before, after *Node, removed, added schema.Entry) {
	s, node := t.Schema, cmp.Or(after, before)
	credentials, managers, withheld := false, false, false
	for i, part := range [...]schema.Entry{removed, added} {
		for name, values := range part.User().Attributes() {
			switch name {
			case "member", "uniqueMember":
				g.countMembers(s, node.ID, values, 2*i-1)
			case model.AttrWithheld:
				withheld = true
			case model.AttrOwner, model.AttrRegistrar:
				managers = true
			case model.AttrPrincipal, model.AttrTSIGKey, model.AttrToken, "uid":
				credentials = true
			}
		}
	}
	g.updateReaders(t, before, after)
	for i, state := range [...]*Node{before, after} {
		if withheld && state != nil && state.Has(model.AttrWithheld) {
			g.withheld += 2*i - 1
		}
	}
	if managers {
		g.updateManagers(s, node.DN, after)
	}
	if credentials || before != nil && after != nil && !before.Flaw.Equal(after.Flaw) {
		for _, claim := range before.claims() {
			g.claims.Delete(claim.key())
		}
		for _, claim := range after.claims() {
			g.claims.Set(claim.key(), node.ID)
		}
	}
}

func (g *grants) updateReaders(t *Tree, before, after *Node) {
	if before != nil && before.Has(model.AttrReader) {
		g.closed.Delete(before.DN.Key())
		g.shared.Delete(before.DN.Key())
	}
	switch {
	case after == nil || !after.Has(model.AttrReader):
	case t.IsPrivateAnyway(after):
		g.shared.Set(after.DN.Key(), after)
	default:
		g.closed.Set(after.DN.Key(), after)
	}
}

func (g *grants) updateManagers(s *schema.Schema, dn schema.DN, node *Node) {
	g.managers.Delete(dn.Key())
	if node == nil {
		return
	}
	keysIn := func(attribute string) map[string]bool {
		keys := map[string]bool{}
		for value := range node.Values(attribute).All() {
			if manager, err := s.ParseDN(value); err == nil {
				keys[manager.Key()] = true
			}
		}
		return keys
	}
	if m := (Managers{keysIn(model.AttrOwner), keysIn(model.AttrRegistrar)}); len(m.Owners)+len(m.Registrars) > 0 {
		g.managers.Set(dn.Key(), m)
	}
}

func (g *grants) countMembers(s *schema.Schema, group uint64, values schema.Values, step int) {
	g.groups = &memo.Table[map[string]bool]{}
	for value := range values.All() {
		member, err := s.ParseDN(value)
		if err != nil {
			continue
		}
		key := string(binary.BigEndian.AppendUint64([]byte(member.Key()+"\x00"), group))
		if count, _ := g.memberships.Get(key); count+step > 0 {
			g.memberships.Set(key, count+step)
		} else {
			g.memberships.Delete(key)
		}
	}
}

// IsMember reports whether any group lists dn as a member or uniqueMember.
func (t *Tree) IsMember(dn schema.DN) (found bool) {
	t.grants.memberships.Ascend(dn.Key(), func(key string, _ int) bool {
		found = strings.HasPrefix(key, dn.Key()) && key[len(dn.Key())] == 0
		return false
	})
	return found
}

// GroupsListing returns the groups that have dn as a member or uniqueMember.
func (t *Tree) GroupsListing(dn schema.DN) []*Node { return t.groupsListing(dn.Key()) }

func (t *Tree) groupsListing(member string) (groups []*Node) {
	prefix := member + "\x00"
	t.grants.memberships.Ascend(prefix, func(key string, _ int) bool {
		id, found := strings.CutPrefix(key, prefix)
		if found {
			groups = append(groups, t.ByID(binary.BigEndian.Uint64([]byte(id))))
		}
		return found
	})
	return groups
}

// GroupsOf returns the keys of dn and of the groups that it is in, at any depth.
// Do not change it.
func (t *Tree) GroupsOf(dn schema.DN) map[string]bool {
	return t.grants.groups.Get(dn.Key(), func(own string) map[string]bool {
		keys := map[string]bool{own: true}
		for pending := []string{own}; len(pending) > 0; pending = pending[1:] {
			for _, group := range t.groupsListing(pending[0]) {
				if key := group.DN.Key(); !keys[key] {
					keys[key], pending = true, append(pending, key)
				}
			}
		}
		return keys
	})
}

// onPath appends what an index holds for dn and its ancestors, from the top.
func onPath[V *Node | *Limited | Managers](dst []V, index *btree.Map[string, V], t *Tree, dn schema.DN) []V {
	key := dn.Key()
	if index.Len() <= 4 { // as in most trees
		for i := range index.Len() {
			if held, value, _ := index.GetAt(i); strings.HasPrefix(key, held) {
				dst = append(dst, value)
			}
		}
		return dst
	}
	for end := len(t.Suffix.Key()); end <= len(key); end++ {
		if key[end-1] != ',' {
			continue
		}
		if value, found := index.Get(key[:end]); found {
			dst = append(dst, value)
		}
	}
	return dst
}

// AppendManagers appends those of the entries at or above dn.
func (t *Tree) AppendManagers(dst []Managers, dn schema.DN) []Managers {
	return onPath(dst, t.grants.managers, t, dn)
}

// Closures returns the entries at or above dn that their musterReader closes.
func (t *Tree) Closures(dn schema.DN) []*Node { return onPath(nil, t.grants.closed, t, dn) }

// Shares returns the other entries at or above dn that have a musterReader.
func (t *Tree) Shares(dn schema.DN) []*Node { return onPath(nil, t.grants.shared, t, dn) }

// IsPrivateAnyway reports whether an entry is a document or ou=config. A
// musterReader there lets readers in, and closes nothing.
func (t *Tree) IsPrivateAnyway(node *Node) bool { return t.IsDocument(node) || node.DN.Equal(t.Config) }

// IsDocument goes by objectClass, since a flawed entry may lack its structural class.
func (t *Tree) IsDocument(node *Node) bool {
	for class := range node.Values("objectClass").All() {
		if class == model.ClassInstance && node.Flaw == nil {
			return false
		}
		if class != "top" && t.Schema.IsA(class, model.ClassDocument) {
			return true
		}
	}
	return node.Flaw != nil && (node.Has(model.AttrProperty) || node.Has(model.AttrContent))
}

// HasWithheld reports whether any entry has a musterWithheld.
func (t *Tree) HasWithheld() bool { return t.grants.withheld > 0 }

// IsClosed reports whether dn is in a closed subtree.
func (t *Tree) IsClosed(dn schema.DN) bool { return t.Closures(dn) != nil }
