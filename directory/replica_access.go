package directory

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"example.com/muster/internal/access"
	"example.com/muster/internal/policy"
	"example.com/muster/internal/store"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// A replica shows no more than its provider. Another Muster's entries bring their
// rights, but for those above the base. Any other server's rules cannot be read,
// so the consumer asks it what an anonymous client sees, and the rest is withheld.

// Sight is what a provider that is not Muster allows of an entry.
type Sight struct {
	// Hidden is set if an anonymous client does not find it. Else Shown names the attributes that it gets.
	Hidden bool
	Shown  []string
	// Unasked is set if nobody has looked, since NeedsSight said so.
	Unasked bool
	// Lockable is set if the provider may refuse a bind in spite of the right password.
	Lockable bool
}

// The levels of store.Replica's Caution, by how much the operator has not published.
const (
	cautionForRights = iota + 1
	cautionOutsideServices
	cautionEverywhere
)

func (r *Replica) caution() int {
	switch config := &r.directory.config; {
	case !config.Publishes || config.Anonymous == access.AnonymousNone:
		return cautionEverywhere
	case config.Anonymous == access.AnonymousServices:
		return cautionOutsideServices
	}
	return cautionForRights
}

// NeedsSight reports whether it matters what the provider shows of the entry of that name.
func (r *Replica) NeedsSight(dn schema.DN) bool {
	isOpened := dn.Within(r.directory.layout.Services) || dn.Equal(r.directory.Suffix())
	return r.caution() == cautionEverywhere || r.caution() == cautionOutsideServices && !isOpened
}

// withheld returns the values of an entry's musterWithheld. It comes to the same for
// the entry as it is sent and as it is stored.
func (r *Replica) withheld(entry schema.Entry, sight Sight) (what []string) {
	d := r.directory
	shown := d.schema.Select(append(slices.Clip(sight.Shown), "1.1"), false)
	for description := range entry.Attributes() {
		name, _, _ := strings.Cut(description, ";")
		t := d.schema.AttributeType(name)
		if !sight.Unasked && !shown.Names(t) && !t.Operational() && !access.IsSecret(t) && !d.rules.IsAdded(name) &&
			name != "objectClass" && name != "musterWithheld" && !slices.Contains(what, name) {
			what = append(what, name)
		}
	}
	isPlace := func(name string) bool { return name == "host" || name == "ipHostNumber" || name == "musterPort" }
	if sight.Hidden || entry.DN.Within(d.layout.Services) && slices.ContainsFunc(what, isPlace) {
		what = []string{policy.WithheldEntry}
	}
	if entry.DN.Equal(d.layout.Admins) || entry.DN.Equal(d.layout.Replicators) {
		what = append(what, policy.WithheldRights)
	}
	if sight.Lockable && entry.Has("userPassword") {
		what = append(what, policy.WithheldBind)
	}
	slices.Sort(what)
	return what
}

// Misjudges reports whether the copy of that name withholds otherwise than a new sight calls for.
func (r *Replica) Misjudges(dn schema.DN, sight Sight) bool {
	node := r.directory.current.Load().tree.Get(dn)
	return node != nil && !slices.Equal(node.Values("musterWithheld").Slice(), r.withheld(node.Entry, sight))
}

// Followers returns the new names of the copies that the changes move with their
// parents. The provider may have other rules for them there.
func (r *Replica) Followers(changes ReplicaChanges) (names []schema.DN) {
	t := r.directory.current.Load().tree
	var follow func(from, to schema.DN)
	follow = func(from, to schema.DN) {
		for child := range t.Scan(from, schema.SingleLevel).All {
			if _, isSent := changes.Entries[child.First("entryUUID")]; !isSent {
				names = append(names, child.DN.Rebase(from, to))
				follow(child.DN, child.DN.Rebase(from, to))
			}
		}
	}
	for uuid, sent := range changes.Entries {
		if node := r.find(t, uuid); node != nil && sent != nil {
			if to, err := t.Schema.ParseDN(sent.DN); err == nil && !to.Equal(node.DN) {
				follow(node.DN, to)
			}
		}
	}
	return names
}

// withhold returns an entry with the musterWithheld that a sight calls for.
func (r *Replica) withhold(entry schema.Entry, sight Sight) schema.Entry {
	what := r.withheld(entry, sight)
	if what == nil && !entry.Has("musterWithheld") {
		return entry
	}
	draft := r.directory.schema.Edit(entry)
	setAccess(draft, "musterWithheld", what...)
	return draft.Entry()
}

// Names returns those of all the copies, parents first.
func (r *Replica) Names() (names []schema.DN) {
	for node := range r.directory.current.Load().tree.Scan(r.base, schema.WholeSubtree).All {
		names = append(names, node.DN)
	}
	return names
}

// Ancestors returns the names above the base, up to the suffix.
func (r *Replica) Ancestors() (names []schema.DN) {
	for dn := r.base.Parent(); dn.Within(r.directory.Suffix()); dn = dn.Parent() {
		names = append(names, dn)
	}
	return names
}

// Holds reports whether the store has what the changes say beside their entries.
func (r *Replica) Holds(changes ReplicaChanges) bool {
	cookie, _ := r.Position()
	stored := r.directory.current.Load()
	for _, dn := range r.Ancestors() {
		if node := stored.tree.Get(dn); changes.Above[dn.Key()] != nil && (node == nil || !node.Has("musterReader")) {
			return false
		}
	}
	return changes.Cookie == cookie && changes.Private == stored.state.Replica.Private && encodeAbove(changes.Above) == stored.state.Replica.Above
}

func encodeAbove(readers map[string][]string) string {
	if len(readers) == 0 {
		return ""
	}
	text, _ := json.Marshal(readers) // strings cannot fail
	return string(text)
}

// closeAncestors gives the entries above the base the provider's readers. Those
// that were granted here stay.
func (m *merge) closeAncestors() {
	tx := m.tx
	var copied map[string][]string
	_ = json.Unmarshal([]byte(tx.state.Replica.Above), &copied) // it is empty, or encodeAbove's
	for _, dn := range m.replica.Ancestors() {
		node, theirs := tx.tree.Get(dn), m.changes.Above[dn.Key()]
		draft := tx.tree.Schema.Edit(node.Entry)
		draft.Set("musterReader", slices.DeleteFunc(node.Values("musterReader").Slice(), func(reader string) bool {
			return slices.Contains(copied[dn.Key()], reader) && !slices.Contains(theirs, reader)
		})...)
		if theirs != nil {
			if !tx.directory.addWhatFits(draft, schema.Attribute{Name: "musterReader", Values: theirs}) && draft.First("musterReader") == "" {
				draft.Set("musterReader", tx.tree.Admins.String())
			}
			addClass(draft, "musterAccess")
		}
		tx.putIfChanged(node, draft)
	}
	tx.state.Replica.Above = encodeAbove(m.changes.Above)
}

// followPolicy keeps anonymous clients out while the provider does.
func (r *Replica) followPolicy(stored store.Replica) {
	if r == nil {
		return
	}
	d := r.directory
	p := *d.policy.Load()
	if p.Anonymous = d.config.Anonymous; stored.Private && !d.config.Publishes {
		p.Anonymous = access.AnonymousNone
	}
	d.policy.Store(&p)
}

// askProvider finishes the bind of an account that the provider may have locked.
func (r *Replica) askProvider(ctx context.Context, dn schema.DN, password string) error {
	if !r.holds(dn) {
		return errCredentials
	}
	err := r.Bind(ctx, dn.String(), password)
	if result.Of(err).Code == result.InvalidCredentials {
		return errCredentials
	}
	if err != nil {
		return result.Errorf(result.Unavailable, "only the provider knows whether this account is locked, and it cannot be asked: %v", err)
	}
	return nil
}
