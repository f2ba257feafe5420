package schema

import "example.com/muster/result"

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
	if len(e.Values) < 2 || e.Kind != AddValues && e.Kind != ReplaceValues {
		return nil
	}
	if err := checkSingle(e.Attribute, e.Values); err != nil {
		return err
	}
	return (&draftAttribute{Description: e.Attribute}).add(e.Values)
}

func checkSingle(attribute Description, values []string) error {
	if attribute.Type.singleValue && len(values) > 1 {
		return result.Errorf(result.ConstraintViolation, "%s takes a single value, but has %.80q and %.80q", attribute, values[0], values[1])
	}
	return nil
}

// Contradicts reports whether a part of an RDN is of a single-valued attribute
// of which the draft has another value.
func (d *Draft) Contradicts(part Attribute) bool {
	description, err := d.schema.Describe(part.Name)
	return err == nil && description.Type.singleValue && d.find(description) >= 0 && !d.contains(description, part.Values[0])
}

// CheckMatchable refuses to add or delete single values where no equality rule
// could tell them from those of the draft (RFC 4512 section 2.5.1).
func (d *Draft) CheckMatchable(edit Edit) error {
	if edit.Attribute.Type.equality == nil && edit.Kind != ReplaceValues && edit.Kind != IncrementValue &&
		len(edit.Values) > 0 && d.find(edit.Attribute) >= 0 {
		return result.Errorf(result.InappropriateMatching, "%s has no equality rule: replace all its values at once", edit.Attribute)
	}
	return nil
}
