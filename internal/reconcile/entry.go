package reconcile

import (
	"errors"
	"slices"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/access"
	"example.com/muster/internal/ldapwire"
	"example.com/muster/ldif"
	"example.com/muster/registry"
	"example.com/muster/schema"
)

// match plans the change, if any, that one record calls for.
func (p *planner) match(record ldif.Record) error {
	wanted, err := p.declared(record)
	if err != nil {
		return err
	}
	if p.wanted[wanted.DN.Key()] {
		return errors.New("the file has this entry twice")
	}
	p.wanted[wanted.DN.Key()] = true
	p.need(wanted.DN)
	stored, err := p.read(wanted.DN)
	if err != nil {
		return err
	}
	change := ldif.Record{IsChange: true, Line: record.Line}
	switch {
	case wanted.Values("objectClass").Contains("dynamicObject"), stored.Entry != nil && stored.isLeased():
		p.note("left %s alone, since it is leased", wanted.DN)
	case stored.Entry == nil:
		change.DN = wanted.DN.String()
		for name, values := range wanted.Attributes() {
			change.Attributes = append(change.Attributes, schema.Attribute{Name: name, Values: values.Slice()})
		}
		p.Changes = append(p.Changes, change)
	default:
		change.Kind = schema.Modify
		if change.Modifications, err = p.difference(stored, wanted); len(change.Modifications) > 0 {
			p.change(stored, change)
		}
	}
	return err
}

// declared returns the entry that the server would store for a record.
func (p *planner) declared(record ldif.Record) (schema.Entry, error) {
	if record.Kind != schema.Add {
		return schema.Entry{}, errors.New("apply takes entries, not changes; use import for those")
	}
	dn, err := p.schema.ParseDN(record.DN)
	if err != nil {
		return schema.Entry{}, err
	}
	draft := p.schema.NewDraft(dn)
	for _, attribute := range record.Attributes {
		edit, err := p.schema.Resolve(schema.Modification{Attribute: attribute})
		if err == nil && registry.IsDeclared(edit.Attribute.Type.Name()) {
			err = draft.Apply(edit)
		}
		if err != nil {
			return schema.Entry{}, err
		}
	}
	err = errors.Join(draft.Rename(dn, false), registry.AsStored(p.schema, draft))
	return draft.Entry(), err
}

// change adds a modify or delete that holds only while the entry is unchanged.
func (p *planner) change(stored storedEntry, record ldif.Record) {
	unchanged := ldapwire.EqualityAssertion("entryCSN", stored.GetAttributeValue("entryCSN"))
	record.DN, record.IsChange = stored.DN, true
	record.Controls = []ldif.Control{{OID: ldapwire.AssertionOID, Critical: true, Value: unchanged}}
	p.Changes = append(p.Changes, record)
}

func (p *planner) difference(stored storedEntry, wanted schema.Entry) (steps []schema.Modification, err error) {
	step := func(kind schema.ModificationKind, name string, values []string) {
		if len(values) > 0 {
			steps = append(steps, schema.Modification{Kind: kind, Attribute: schema.Attribute{Name: name, Values: values}})
		}
	}
	for _, attribute := range stored.Attributes {
		// A file under version control has no secrets, and must not wipe them.
		if name := attribute.Name; name != "entryCSN" && registry.IsDeclared(name) && !isSecret(p.schema, name) {
			step(schema.DeleteValues, name, without(attribute.Values, wanted.Values(name).Slice()))
		}
	}
	for name, values := range wanted.Attributes() {
		if !isSecret(p.schema, name) {
			step(schema.AddValues, name, without(values.Slice(), stored.GetAttributeValues(name)))
		} else if same, err := p.sameSecrets(stored.Entry, name, values.Slice()); err != nil {
			return nil, err
		} else if !same {
			step(schema.ReplaceValues, name, values.Slice())
		}
	}
	return steps, nil
}

func isSecret(s *schema.Schema, attribute string) bool {
	description, err := s.Describe(attribute)
	return err == nil && access.IsSecret(description.Type)
}

// sameSecrets takes a clear password to be the same as its hash.
func (p *planner) sameSecrets(stored *ldap.Entry, name string, wanted []string) (bool, error) {
	held := stored.GetAttributeValues(name)
	for _, value := range without(wanted, held) {
		if match, err := p.passwords.Match(p.ctx, held, value); match == "" {
			return false, err
		}
	}
	return len(held) == len(wanted), nil
}

func without(values, others []string) []string {
	excluded := make(map[string]bool, len(others))
	for _, value := range others {
		excluded[value] = true
	}
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return excluded[value] })
}
