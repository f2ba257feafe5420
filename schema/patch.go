package schema

import (
	"slices"

	"example.com/muster/result"
)

// Patch reverses Without: it returns e under the name of added, less the
// values of removed and with those of added.
func (s *Schema) Patch(e, removed, added Entry) Entry {
	draft := s.Edit(e.Without(removed))
	draft.DN = added.DN
	for _, a := range s.Edit(added).attributes {
		if i := draft.find(a.Description); i >= 0 {
			a.values = append(draft.attributes[i].values, a.values...)
		}
		draft.replace(a.Description, a.values)
	}
	return draft.Entry()
}

// Check refuses a modification that is wrong under any schema.
func (m Modification) Check() error {
	switch {
	case m.Kind == AddValues && len(m.Values) == 0:
		return result.Errorf(result.ProtocolError, "%.80s: there are no values to add", m.Name)
	case m.Kind == IncrementValue && len(m.Values) != 1:
		return result.Errorf(result.ProtocolError, "%.80s: an increment takes one value", m.Name)
	case m.Kind < AddValues || m.Kind > IncrementValue:
		return result.Errorf(result.ProtocolError, "unknown kind of modification %d", m.Kind)
	}
	return nil
}

// Check refuses values that no entry could hold together.
func (e Edit) Check() error {
	switch {
	case len(e.Values) < 2 || e.Kind != AddValues && e.Kind != ReplaceValues:
		return nil
	case e.Attribute.Type.singleValue:
		return result.Errorf(result.ConstraintViolation, "%s takes a single value, but has %.80q and %.80q", e.Attribute, e.Values[0], e.Values[1])
	}
	return (&draftAttribute{Description: e.Attribute}).add(e.Values)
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

// Contradicts reports whether a part of an RDN is of a single-valued attribute
// of which the draft has another value.
func (d *Draft) Contradicts(part Attribute) bool {
	description, err := d.schema.Describe(part.Name)
	return err == nil && description.Type.singleValue && d.find(description) >= 0 && !d.contains(description, part.Values[0])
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
	return e
}
