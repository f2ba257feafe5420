package directory

import (
	"cmp"
	"slices"

	"example.com/muster/internal/access"
	"example.com/muster/internal/tree"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// apply evaluates one update: access, schema, the rules, then derived
// attributes. It returns the entry before and after.
func (tx *transaction) apply(u *update) (change, error) {
	// Looked up for each update: the one before may have changed them.
	rights := tx.directory.rights(tx.tree, tx.author)
	if err := rights.CheckWrite(); err != nil {
		return change{}, err
	}
	tx.author.subject.DN = rights.DN()
	if u.Kind == schema.Add {
		return tx.add(rights, u)
	}
	before, err := rights.Find(u.dn)
	if err != nil {
		return change{}, err
	}
	var after *tree.Node
	switch u.Kind {
	case schema.Delete:
		err = tx.delete(before)
	case schema.Modify:
		after, err = tx.modify(before, u)
	case schema.Rename:
		after, err = tx.rename(rights, before, u)
	default:
		err = result.Errorf(result.ProtocolError, "unknown kind of update %d", u.Kind)
	}
	return change{before: before, after: after}, err
}

// place returns dn with its parent spelt as it is stored, and that parent,
// which the suffix lacks.
func (tx *transaction) place(rights *access.Rights, dn schema.DN) (schema.DN, *tree.Node, error) {
	if dn.Equal(tx.tree.Suffix) {
		return dn, nil, nil
	}
	parent, err := rights.Find(dn.Parent())
	if err != nil {
		return dn, nil, err
	}
	if dn.Parent().String() != parent.DN.String() {
		dn = dn.Rebase(parent.DN, parent.DN)
	}
	return dn, parent, nil
}

func (tx *transaction) edit(draft *schema.Draft, edits []schema.Edit, adding bool) error {
	for _, requested := range edits {
		rewritten, err := tx.directory.rules.Edit(draft, requested, adding)
		for i := 0; err == nil && i < len(rewritten); i++ {
			err = draft.Apply(rewritten[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// admit holds a draft to the schema and the rules.
func (tx *transaction) admit(draft *schema.Draft, arriving bool) error {
	if err := tx.directory.checkDNLength(draft.DN.String()); err != nil {
		return err
	}
	if err := draft.Check(); err != nil {
		return err
	}
	for _, part := range draft.DN.RDN() {
		if access.IsSecret(tx.tree.Schema.AttributeType(part.Name)) {
			return result.Errorf(result.NamingViolation, "%s is secret and cannot name an entry", part.Name)
		}
	}
	return tx.directory.rules.Admit(tx.tree, draft, arriving)
}

func isDynamic(draft *schema.Draft) bool {
	return slices.Contains(draft.Values("objectClass"), "dynamicObject")
}

// checkParent keeps a static entry from vanishing with its parent's lease
// (RFC 2589 section 3.1).
func checkParent(parent *tree.Node, draft *schema.Draft) error {
	if parent != nil && parent.IsDynamic() && !isDynamic(draft) {
		return result.Errorf(result.ConstraintViolation, "%s is a dynamicObject, so the entries below it must be too", parent.DN)
	}
	return nil
}

func errExists(dn schema.DN) error {
	return result.Errorf(result.EntryAlreadyExists, "the entry %s exists already", dn)
}

func (tx *transaction) add(rights *access.Rights, u *update) (change, error) {
	dn, parent, err := tx.place(rights, u.dn)
	if err != nil {
		return change{}, err
	}
	draft := tx.tree.Schema.NewDraft(dn)
	if err := cmp.Or(tx.edit(draft, u.edits, true), draft.Rename(dn, false)); err != nil {
		return change{}, err
	}
	existing := tx.tree.Get(dn)
	if existing != nil && !u.overwrites {
		if !tx.isReplacedBy(existing, draft) {
			return change{}, errExists(dn)
		}
		draft.DN = existing.DN
		for _, name := range []string{"structuralObjectClass", "entryUUID", "creatorsName", "createTimestamp", "entryCSN"} {
			draft.Set(name, existing.First(name))
		}
	}
	if err := cmp.Or(tx.admit(draft, existing == nil), checkParent(parent, draft)); err != nil {
		return change{}, err
	}
	if u.ttl > 0 && !isDynamic(draft) {
		return change{}, result.Errorf(result.ObjectClassViolation, "entryTtl needs objectClass: dynamicObject")
	}
	after := tx.put(existing, draft)
	if isDynamic(draft) {
		tx.setLease(after.ID, cmp.Or(u.ttl, tx.directory.rules.DefaultLease(tx.tree, dn), defaultLease))
	}
	tx.derive(existing, after)
	return change{before: existing, after: after}, nil
}

func (tx *transaction) isReplacedBy(existing *tree.Node, draft *schema.Draft) bool {
	creator, err := tx.tree.Schema.ParseDN(existing.First("creatorsName"))
	return err == nil && creator.Equal(tx.author.DN()) &&
		existing.IsDynamic() && isDynamic(draft) && tx.directory.rules.Replaces(existing, draft)
}

func (tx *transaction) delete(node *tree.Node) error {
	if tx.tree.HasChildren(node.DN) {
		return result.Errorf(result.NotAllowedOnNonLeaf, "%s has entries below it", node.DN)
	}
	tx.removeSubtree(node)
	return nil
}

func (tx *transaction) modify(before *tree.Node, u *update) (*tree.Node, error) {
	draft := tx.tree.Schema.Edit(before.Entry)
	if err := tx.edit(draft, u.edits, false); err != nil {
		return nil, err
	}
	if isDynamic(draft) != before.IsDynamic() {
		return nil, result.Errorf(result.ObjectClassViolation, "the class dynamicObject cannot be added to or removed from an existing entry")
	}
	if err := tx.admit(draft, false); err != nil {
		return nil, err
	}
	if before.IsDynamic() {
		tx.setLease(before.ID, tx.ttl(before.ID))
	}
	return tx.putIfChanged(before, draft), nil
}

func (tx *transaction) rename(rights *access.Rights, before *tree.Node, u *update) (*tree.Node, error) {
	dn, parent, err := tx.place(rights, u.newDN)
	if err != nil {
		return nil, err
	}
	if parent.DN.Within(before.DN) {
		return nil, result.Errorf(result.UnwillingToPerform, "%s cannot be moved below itself", before.DN)
	}
	if !dn.Equal(before.DN) && tx.tree.Get(dn) != nil {
		return nil, errExists(dn)
	}
	root := tx.tree.Schema.Edit(before.Entry)
	if err := cmp.Or(root.Rename(dn, u.DeleteOldRDN), checkParent(parent, root)); err != nil {
		return nil, err
	}
	if isDynamic(root) != before.IsDynamic() {
		return nil, result.Errorf(result.ObjectClassViolation, "a rename cannot add or remove the class dynamicObject")
	}
	moving := tx.subtree(before)
	for _, node := range slices.Backward(moving) {
		tx.swap(node, nil)
	}
	if err := tx.admit(root, !dn.Parent().Equal(before.DN.Parent())); err != nil {
		return nil, err
	}
	after := tx.put(before, root)
	for _, node := range moving[1:] {
		draft := tx.tree.Schema.Edit(node.Entry)
		draft.DN = node.DN.Rebase(before.DN, dn)
		if err := tx.admit(draft, false); err != nil {
			return nil, result.Errorf(result.Of(err).Code, "%.200s: %v", draft.DN, err)
		}
		tx.put(node, draft)
	}
	tx.derive(before, after)
	return after, nil
}
