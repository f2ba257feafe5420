package access

import (
	"cmp"
	"slices"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// ErrAnonymous refuses a write without a bind.
var ErrAnonymous = result.Errorf(result.StrongerAuthRequired, "bind before you write")

// Attributes are the attribute types that a write touches, those in RDNs too.
type Attributes []*schema.AttributeType

// first returns the first that is one of names or a subtype of it, or "".
func (a Attributes) first(names ...string) string {
	for _, t := range a {
		if slices.ContainsFunc(names, t.Is) {
			return t.Name()
		}
	}
	return ""
}

func (a Attributes) only(names ...string) bool {
	return !slices.ContainsFunc(a, func(t *schema.AttributeType) bool { return !slices.Contains(names, t.Name()) })
}

var (
	credentials = []string{"userPassword", model.AttrTSIGKey, model.AttrPrincipal, model.AttrOldPassword, model.AttrWithheld, model.AttrAccountLock, model.AttrLockedTime,
		model.AttrLocked, model.AttrToken, model.AttrConfinedTo, model.AttrCompany, model.AttrCompanyProof}
	memberships = []string{"member", "uniqueMember"}
)

func (r *Rights) deny(format string, args ...any) error {
	return result.Errorf(result.InsufficientAccessRights, "%s may not "+format, append([]any{r.subject.DN}, args...)...)
}

// CheckBound refuses an anonymous subject. The other checks of writes assume it.
func (r *Rights) CheckBound() error {
	if !r.isBound() {
		return cmp.Or(r.CheckPassword(), ErrAnonymous)
	}
	return nil
}

// IsAdmin reports whether the subject may do anything.
func (r *Rights) IsAdmin() bool { return r.admin }

// registered reports whether node is an instance that the subject added, and
// the subject is still a registrar there.
func (r *Rights) registered(node *tree.Node) bool {
	return r.created(node) && r.tree.Schema.IsA(node.Class(), model.ClassInstance) && r.registers(node.DN.Parent())
}

func (r *Rights) created(node *tree.Node) bool {
	name := node.First("creatorsName")
	if name == r.subject.DN.String() {
		return true
	}
	creator, err := r.tree.Schema.ParseDN(name)
	return err == nil && creator.Equal(r.subject.DN)
}

// isPrivileged reports whether an entry of that name, existing or not, would
// be or would make admins or replicators.
func (r *Rights) isPrivileged(dn schema.DN) bool {
	if !r.tree.IsMember(dn) {
		return dn.Equal(r.tree.Admins) || dn.Equal(r.tree.Replicators)
	}
	groups := r.tree.GroupsOf(dn)
	return groups[r.tree.Admins.Key()] || groups[r.tree.Replicators.Key()]
}

func (r *Rights) checkUnprivileged(dn schema.DN) error {
	if r.isPrivileged(dn) {
		return r.deny("change who is an admin or a replicator, as this write to %s would", dn)
	}
	return nil
}

// checkAttributes guards what not even an owner may write.
func (r *Rights) checkAttributes(touched Attributes, asOwner bool) error {
	if name := touched.first(credentials...); name != "" {
		return r.deny("write %s: only admins do", name)
	}
	if name := cmp.Or(touched.first(RightsAttributes...), touched.first(model.QuotaAttributes[:]...)); name != "" && !asOwner {
		return r.deny("write %s: only owners do", name)
	}
	return nil
}

// CheckAdd decides on adding a draft.
func (r *Rights) CheckAdd(draft *schema.Draft, touched Attributes) error {
	if r.admin {
		return nil
	}
	if r.managesAccount(draft.First(model.AttrConfinedTo)) {
		return r.checkConfined(draft, touched)
	}
	parent, classes := draft.DN.Parent(), draft.Values("objectClass")
	isInstance := slices.ContainsFunc(classes, func(class string) bool { return r.tree.Schema.IsA(class, model.ClassInstance) })
	isBareService := touched.only("objectClass", "cn") && len(draft.Values("cn")) == 1 &&
		!slices.ContainsFunc(classes, func(class string) bool { return class != "top" && class != model.ClassService })
	owner := r.owns(parent)
	switch {
	case owner:
	case !r.registers(parent):
		return r.deny("add entries below %s: that takes musterOwner or musterRegistrar", parent)
	case !isInstance && !isBareService:
		return r.deny("add %s: a registrar adds instances, and services that have only a name", draft.DN)
	}
	return cmp.Or(r.checkAttributes(touched, owner), r.checkUnprivileged(draft.DN))
}

// checkChange also reports whether the subject acts as an owner.
func (r *Rights) checkChange(verb string, node *tree.Node) (owner bool, err error) {
	if owner = r.owns(node.DN); !owner && !r.registered(node) {
		return false, r.deny("%s %s: that takes musterOwner, or being the registrar who added it", verb, node.DN)
	}
	return owner, nil
}

// CheckRenew decides on renewing an entry's lease.
func (r *Rights) CheckRenew(node *tree.Node) (err error) {
	if !r.admin {
		_, err = r.checkChange("renew", node)
	}
	return err
}

// MaySetPassword reports whether the subject may write the entry's userPassword.
func (r *Rights) MaySetPassword(dn schema.DN) bool {
	return r.admin || r.isBound() && dn.Equal(r.subject.DN)
}

// FindToModify is Find, except that an account in a subtree that is closed to
// it can still set its password.
func (r *Rights) FindToModify(dn schema.DN, touched Attributes) (*tree.Node, error) {
	if node := r.tree.Get(dn); node != nil && r.MaySetPassword(dn) && len(touched) > 0 && touched.only("userPassword") {
		return node, nil
	}
	return r.Find(dn)
}

// MayGrant reports whether the subject may write an entry's access attributes.
func (r *Rights) MayGrant(dn schema.DN) bool { return r.admin || r.owns(dn) }

// CheckModify decides on modifying an entry.
func (r *Rights) CheckModify(node *tree.Node, touched Attributes) error {
	if r.admin {
		return nil
	}
	if touched.first(model.AttrToken) != "" && touched.only(model.AttrToken, "objectClass") && r.maySetTokens(node) {
		return nil
	}
	if touched.only(model.AttrLocked, model.AttrDisableNote) && r.managesAccount(node.First(model.AttrConfinedTo)) {
		return nil
	}
	if r.MaySetPassword(node.DN) && touched.first("userPassword") != "" {
		touched = slices.DeleteFunc(slices.Clone(touched), func(t *schema.AttributeType) bool { return t.Is("userPassword") })
		if len(touched) == 0 {
			return nil
		}
	}
	owner, err := r.checkChange("change", node)
	switch {
	case err != nil:
		return err
	case touched.first("uid") != "" && (r.tree.IsAccount(node) || node.DN.Parent().Equal(r.tree.Accounts)):
		return r.deny("change the uid of %s: certificates and keys are matched by it", node.DN)
	case touched.first(model.ImposedQuota) != "" && !r.owns(node.DN.Parent()):
		return r.deny("write the %s of %s: that takes musterOwner above it", model.ImposedQuota, node.DN)
	case touched.first(memberships...) != "":
		err = r.checkUnprivileged(node.DN)
	}
	return cmp.Or(err, r.checkAttributes(touched, owner))
}

// CheckDelete decides on deleting an entry and whatever is below it.
func (r *Rights) CheckDelete(node *tree.Node, subtree bool) error {
	if r.admin {
		return nil
	}
	if !subtree && r.managesAccount(node.First(model.AttrConfinedTo)) {
		return r.checkUnprivileged(node.DN)
	}
	if _, err := r.checkChange("delete", node); err != nil {
		return err
	}
	scope := schema.BaseObject
	if subtree {
		scope = schema.WholeSubtree
	}
	for doomed := range r.tree.Scan(node.DN, scope).All {
		if _, err := r.checkChange("delete", doomed); err != nil {
			return r.deny("delete the entries below %s", node.DN) // which it may not be able to read
		}
		if err := r.checkUnprivileged(doomed.DN); err != nil {
			return err
		}
	}
	return nil
}

// CheckRename decides on giving an entry another name. That takes the right at
// both ends, even under the same parent: the new name is the parent's to give.
func (r *Rights) CheckRename(node *tree.Node, to schema.DN, touched Attributes) error {
	if r.admin {
		return nil
	}
	owner, err := r.checkChange("rename", node)
	if err != nil {
		return err
	}
	isInstance := r.tree.Schema.IsA(node.Class(), model.ClassInstance)
	if !r.owns(to.Parent()) {
		// A registrar's new instance has nothing below it, and grants nothing.
		plain := isInstance && !r.tree.HasChildren(node.DN) && !slices.ContainsFunc(RightsAttributes, node.Has)
		if !plain || !r.registers(to.Parent()) {
			return r.deny("put %s below %s: that takes musterOwner there, or musterRegistrar for an instance", node.DN, to.Parent())
		}
	}
	for moving := range r.tree.Scan(node.DN, schema.WholeSubtree).All {
		if !owner && moving != node {
			return r.deny("move the entries below %s", node.DN)
		}
		if r.tree.IsAccount(moving) || moving.Has(model.AttrCompany) {
			return r.deny("rename the account %s: only admins do", moving.DN)
		}
		if err := cmp.Or(r.checkUnprivileged(moving.DN), r.checkUnprivileged(moving.DN.Rebase(node.DN, to))); err != nil {
			return err
		}
	}
	return r.checkAttributes(touched, owner)
}

// MayWrite reports whether the subject may change an entry.
func (r *Rights) MayWrite(node *tree.Node) bool {
	return r.admin || r.isBound() && (r.owns(node.DN) || r.registered(node))
}

// MayName reports whether a subject that grants rights may learn that an entry
// exists. It need not be able to read an account or a group.
func (r *Rights) MayName(node *tree.Node) bool {
	t, parent := r.tree, node.DN.Parent()
	return r.MayRead(node) || parent.Equal(t.Accounts) || parent.Equal(t.Groups) || node.Has(model.AttrCompany) || r.MayEnter(node.DN) && (t.IsAccount(node) || node.IsGroup())
}
