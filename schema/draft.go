package schema

import "slices"

// Draft is an entry being written. Its methods take attribute names in the
// schema's spelling.
type Draft struct {
	DN         DN
	schema     *Schema
	attributes []draftAttribute
	// has holds the bits of the names that it has had.
	has nameSet
	// spare holds the values given to Set, so that each call need not allocate.
	spare []string
	// rdn is that of the name rdnOf.
	rdn   []Attribute
	rdnOf string
}

// NewDraft returns a draft without attributes.
func (s *Schema) NewDraft(dn DN) *Draft {
	return &Draft{DN: dn, schema: s, attributes: make([]draftAttribute, 0, 20), spare: make([]string, 0, 16)}
}

// Reset makes the draft a new one. The values that it has returned become invalid.
func (d *Draft) Reset(dn DN) {
	d.DN, d.attributes, d.has, d.spare = dn, d.attributes[:0], 0, d.spare[:0]
}

// RDN is that of the draft's name, made once however many checks ask. Do not change it.
func (d *Draft) RDN() []Attribute {
	if d.rdnOf != d.DN.text {
		d.rdn, d.rdnOf = d.DN.RDN(), d.DN.text
	}
	return d.rdn
}

// Edit returns a draft that starts as a copy of e, an entry of this schema.
func (s *Schema) Edit(e Entry) *Draft {
	d := s.NewDraft(e.DN)
	all := make([]string, 0, 24) // one array for the values of an ordinary entry
	for name, values := range e.Attributes() {
		t, start := s.typeOf(name), len(all)
		all = values.appendTo(all)
		d.append(Description{t, name[len(t.name):]}, all[start:])
	}
	return d
}

// Entry returns the draft as it stands.
func (d *Draft) Entry() Entry {
	encoded := append(append(make([]byte, 0, 2048), d.DN.key...), d.DN.text...)
	nameEnd := len(encoded)
	for i := range d.attributes {
		if a := &d.attributes[i]; !a.Type.operational {
			encoded = appendAttribute(encoded, a.String(), a.list()...)
		}
	}
	userSize := len(encoded) - nameEnd
	for i := range d.attributes {
		switch a := &d.attributes[i]; {
		case !a.Type.operational:
		case len(a.list()) == 1:
			encoded = appendStamp(encoded, a.String(), a.list()[0], func(name string) string { return d.onlyAfter(i, name) })
		default:
			encoded = appendAttribute(encoded, a.String(), a.list()...)
		}
	}
	return entryIn(string(encoded), d.DN, userSize, ^d.has)
}

// onlyAfter returns the only value of an attribute that comes after the one at a position, or "".
func (d *Draft) onlyAfter(position int, name string) string {
	if i := d.indexOf(name); i > position && len(d.attributes[i].list()) == 1 {
		return d.attributes[i].list()[0]
	}
	return ""
}

func (d *Draft) indexOf(name string) int {
	if d.has&bitOf(name) == 0 {
		return -1
	}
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
		return d.attributes[i].list()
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
	if len(values) == 0 && d.indexOf(name) < 0 {
		return
	}
	start := len(d.spare)
	d.spare = append(d.spare, values...)
	d.replace(Description{Type: d.schema.typeNamed(name)}, d.spare[start:])
}

func (d *Draft) find(description Description) int {
	for i := range d.attributes {
		if a := &d.attributes[i]; a.Type == description.Type && a.options == description.options {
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
		d.attributes[i] = draftAttribute{Description: description, slots: slices.Clip(values)}
	case len(values) > 0:
		d.append(description, values)
	}
}

func (d *Draft) append(description Description, values []string) {
	d.attributes = append(d.attributes, draftAttribute{Description: description, slots: slices.Clip(values)})
	d.has |= bitOf(description.Type.name) | bitOf(description.String())
}

func (d *Draft) contains(description Description, value string) bool {
	i := d.find(description)
	return i >= 0 && d.attributes[i].contains(value)
}
