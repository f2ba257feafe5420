package schema

import (
	"slices"

	"example.com/muster/internal/util/memo"
)

// Patch reverses Without: it returns e under the name of added, less the
// values of removed and with those of added.
// Those who patch a large entry alike share the result.
func (s *Schema) Patch(e, removed, added Entry) Entry {
	if len(e.user)+len(added.user) < memo.Large {
		return s.patch(e, removed, added)
	}
	patched := s.patch(Entry{operational: e.operational}, removed.Operational(), added.Operational())
	patched.user = memo.Shared(func() string {
		return s.patch(Entry{user: e.user}, Entry{user: removed.user}, Entry{user: added.user}).user
	}, "patch", e.user, removed.user, added.user)
	patched.lacks = 0
	return patched
}

func (s *Schema) patch(e, removed, added Entry) Entry {
	draft := s.Edit(e.Without(removed))
	draft.DN = added.DN
	for _, a := range s.Edit(added).attributes {
		if i := draft.find(a.Description); i >= 0 {
			a.slots = append(draft.attributes[i].list(), a.slots...)
		}
		draft.replace(a.Description, a.slots)
	}
	return draft.Entry()
}

// ApplyPermissively is Apply, except that adding a value that is there, or
// deleting one that is not, does nothing, and a missing counter starts at zero.
func (d *Draft) ApplyPermissively(edit Edit) error {
	if edit.Kind == DeleteValues && d.find(edit.Attribute) < 0 {
		return nil
	}
	if edit.Kind == IncrementValue && d.find(edit.Attribute) < 0 {
		d.replace(edit.Attribute, []string{"0"})
	}
	if (edit.Kind == AddValues || edit.Kind == DeleteValues) && len(edit.Values) > 0 {
		edit.Values = slices.DeleteFunc(slices.Clone(edit.Values), func(value string) bool {
			return d.contains(edit.Attribute, value) == (edit.Kind == AddValues)
		})
		if len(edit.Values) == 0 {
			return nil
		}
	}
	return d.Apply(edit)
}

// MatchingValues returns the entry with only the values that the filter
// matches, each taken alone. An attribute stays even if none does (RFC 3876
// section 2).
func (m *Matcher) MatchingValues(e Entry) Entry {
	keep := func(encoded string) string {
		var kept []byte
		for name, values := range (Entry{user: encoded}).Attributes() {
			matching := slices.DeleteFunc(values.Slice(), func(value string) bool {
				return !m.Match(Entry{user: string(appendAttribute(nil, name, value))})
			})
			kept = appendAttribute(kept, name, matching...)
		}
		return string(kept)
	}
	e.user, e.operational = keep(e.user), keep(e.operational)
	return e.Interned()
}
