package schema

import "slices"

// Draft is an entry being written. Its methods take attribute names in the
// schema's spelling.
type Draft struct {
	DN         DN
	schema     *Schema
	attributes []draftAttribute
}

type draftAttribute struct {
	Description
	values []string
	// identities finds the values of an attribute that has many, so that n
	// edits do not normalize each of them n times.
	identities map[string]string
}

// NewDraft returns a draft without attributes.
func (s *Schema) NewDraft(dn DN) *Draft {
	return &Draft{DN: dn, schema: s, attributes: make([]draftAttribute, 0, 20)}
}

// Edit returns a draft that starts as a copy of e, an entry of this schema.
func (s *Schema) Edit(e Entry) *Draft {
	d := s.NewDraft(e.DN)
	for name, values := range e.Attributes() {
		t := s.typeOf(name)
		d.attributes = append(d.attributes, draftAttribute{Description: Description{t, name[len(t.name):]}, values: values.Slice()})
	}
	return d
}

// Entry returns the draft as it stands.
func (d *Draft) Entry() Entry {
	encoded, userLength := make([]byte, 0, 1024), 0
	for _, operational := range [...]bool{false, true} {
		userLength = len(encoded)
		for _, a := range d.attributes {
			if a.Type.operational == operational {
				encoded = appendAttribute(encoded, a.String(), a.values...)
			}
		}
	}
	all := string(encoded)
	return Entry{DN: d.DN, user: all[:userLength], operational: all[userLength:]}
}

func (d *Draft) indexOf(name string) int {
	for i := range d.attributes {
		if a := &d.attributes[i]; a.Type.name == name && a.options == "" {
			return i
		}
	}
	return -1
}

// Values returns an attribute's values. Do not change the slice.
func (d *Draft) Values(name string) []string {
	if i := d.indexOf(name); i >= 0 {
		return d.attributes[i].values
	}
	return nil
}

// First returns an attribute's first value, or "".
func (d *Draft) First(name string) string {
	if values := d.Values(name); len(values) > 0 {
		return values[0]
	}
	return ""
}

// Set replaces an attribute's values without checking them; none removes it.
// The type must be in the schema.
func (d *Draft) Set(name string, values ...string) {
	d.replace(Description{Type: d.schema.attributes[name]}, values)
}

func (d *Draft) find(description Description) int {
	for i := range d.attributes {
		if d.attributes[i].Description == description {
			return i
		}
	}
	return -1
}

func (d *Draft) replace(description Description, values []string) {
	switch i := d.find(description); {
	case i >= 0 && len(values) == 0:
		d.attributes = slices.Delete(d.attributes, i, i+1)
	case i >= 0:
		d.attributes[i] = draftAttribute{Description: description, values: slices.Clip(values)}
	case len(values) > 0:
		d.attributes = append(d.attributes, draftAttribute{Description: description, values: slices.Clip(values)})
	}
}

func (d *Draft) contains(description Description, value string) bool {
	i := d.find(description)
	return i >= 0 && d.attributes[i].contains(value)
}

func (a *draftAttribute) contains(value string) bool {
	_, found := a.match(value)
	return found
}

// match returns the held value that is the same as value.
func (a *draftAttribute) match(value string) (held string, found bool) {
	const fewValues = 8
	if len(a.values) <= fewValues && a.identities == nil {
		if slices.Contains(a.values, value) {
			return value, true
		}
		identity := a.Type.identity(value)
		for _, held := range a.values {
			if a.Type.identity(held) == identity {
				return held, true
			}
		}
		return "", false
	}
	if a.identities == nil {
		a.identities = make(map[string]string, len(a.values))
		for _, held := range a.values {
			a.identities[a.Type.identity(held)] = held
		}
	}
	held, found = a.identities[a.Type.identity(value)]
	return held, found
}
