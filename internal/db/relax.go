package db

import (
	"slices"

	"example.com/muster/internal/db/tree"
	"example.com/muster/ldif"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// An update with Relax may write the PortableAttributes (draft-zeilenga-ldap-relax). No other rule is relaxed.

var errRelax = result.Errorf(result.InsufficientAccessRights, "only an admin may use the Relax control")

// portable returns the attributes of a dump's entry, without those that the server works out anew.
func (d *Directory) portable(attributes []schema.Attribute) []schema.Attribute {
	isDropped := func(a schema.Attribute) bool {
		t := d.schema.AttributeType(a.Name)
		return t == nil && ldif.IsBookkeeping(a.Name) ||
			t != nil && t.ReadOnly() && t.Name() != "entryTtl" && !slices.Contains(PortableAttributes, t.Name())
	}
	if !slices.ContainsFunc(attributes, isDropped) {
		return attributes
	}
	return slices.DeleteFunc(slices.Clone(attributes), isDropped)
}

// relax takes an edit of one of the PortableAttributes.
func (u *update) relax(edit schema.Edit) error {
	switch name := edit.Attribute.Type.Name(); {
	case u.Kind == schema.Modify && name == "entryUUID":
		return result.Errorf(result.ConstraintViolation, "entryUUID cannot change: the history and replicas know the entry by it")
	case len(edit.Values) != 1 || u.Kind == schema.Modify && edit.Kind != schema.ReplaceValues:
		return result.Errorf(result.ConstraintViolation, "%s can only be given, or replaced by, one value", name)
	default:
		u.edits, u.stamps = append(u.edits, edit), append(u.stamps, name)
		return nil
	}
}

// checkUUID refuses an add that brings the entryUUID of another entry than the one that it replaces.
func (tx *transaction) checkUUID(u *update, replaced *tree.Node, draft *schema.Draft) error {
	if !slices.Contains(u.stamps, "entryUUID") {
		return nil
	}
	if tx.long == nil && tx.directory.long != nil { // which may be adding the same one
		return errBlocked
	}
	filter := schema.Filter{Kind: schema.Equality, Attribute: "entryUUID", Value: draft.First("entryUUID")}
	matcher := tx.tree.Schema.Compile(filter, nil)
	for node := range tx.tree.Candidates(tx.tree.Suffix, schema.WholeSubtree, filter).All {
		if node != replaced && matcher.Match(node.Entry) {
			return result.Errorf(result.ConstraintViolation, "entryUUID %s belongs to %s", filter.Value, node.DN)
		}
	}
	return nil
}
