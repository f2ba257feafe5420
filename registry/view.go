package registry

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"

	"example.com/muster/internal/access"
	"example.com/muster/internal/policy"
	"example.com/muster/internal/tree"
	"example.com/muster/schema"
)

// View is one version of a saved filter, with the instances that match it. Only
// views that anyone may read are in a Catalog. Do not change it.
type View struct {
	Pool
	// fallback is a path, or empty.
	fallback string
	// rfc2782Path is empty for a view below a service.
	path, rfc2782Path string
	// key is its parent's key, a space and its name.
	key     string
	filter  string
	matcher *schema.Matcher
	// needsDN is set if the filter asks about entryDN, which is not stored.
	needsDN bool
}

// Paths is as for a Service, but a view below a service has only its own.
func (v *View) Paths() (own, rfc2782 string) { return v.path, v.rfc2782Path }

// Fallback returns the path of the service or view to answer with when nobody
// in this one serves, or "".
func (v *View) Fallback() string { return v.fallback }

// FindView is like Find.
func (c *Catalog) FindView(path string) (found *View, rest string) {
	return findPrefix(c.views.byPath, path)
}

// Views yields each view once.
func (c *Catalog) Views() iter.Seq[*View] { return withPrefix(c.views.byParent, "") }

type views struct{ byPath, byParent *btree.Map[string, *View] }

func newViews() views {
	return views{btree.NewMap[string, *View](degree), btree.NewMap[string, *View](degree)}
}

func (all views) clone() views { return views{tree.Fork(all.byPath), tree.Fork(all.byParent)} }

func (all views) put(v *View) {
	all.byParent.Set(v.key, v)
	if all.byPath.Set(v.path, v); v.rfc2782Path != "" {
		all.byPath.Set(v.rfc2782Path, v)
	}
}

// matches sees no secret, which the view's members would else spell out.
func (v *View) matches(node *tree.Node) bool {
	entry := policy.Public(node.Entry)
	if v.needsDN {
		entry = entry.WithOperational(schema.Attribute{Name: "entryDN", Values: []string{node.DN.String()}})
	}
	return v.matcher.Match(entry)
}

func memberKey(i *Instance) string { return i.Name + "." + i.Service }

// offer tells the views above an instance of its new state, which is nil if
// it is gone or closed. It reports whether any view changed.
func (all views) offer(owner *Service, named, current *Instance, node *tree.Node) (changed bool) {
	var updated []*View
	for end := 0; all.byParent.Len() > 0 && end < len(owner.key); end++ {
		if owner.key[end] != ',' {
			continue
		}
		for v := range withPrefix(all.byParent, owner.key[:end+1]+" ") {
			key, member := memberKey(named), current
			if member != nil && !v.matches(node) {
				member = nil
			}
			if held, _ := v.instances.Get(key); held != member && (held == nil || member == nil || !member.answersLike(held)) {
				next := *v
				next.Pool = v.fork()
				next.swap(key, held, member)
				updated = append(updated, &next)
			}
		}
	}
	for _, v := range updated {
		all.put(v)
	}
	return len(updated) > 0
}

func (c *catalogIndex) updateView(t *tree.Tree, dn schema.DN, node *tree.Node) bool {
	key := dn.Parent().Key() + " " + nameOf(dn)
	old, existed := c.views.byParent.Get(key)
	if node == nil || t.IsClosed(dn) || isWithheld(node) {
		if existed {
			c.views.byParent.Delete(key)
			c.views.byPath.Delete(old.path)
			c.views.byPath.Delete(old.rfc2782Path)
		}
		return existed
	}
	v := &View{key: key, path: pathOf(t, dn), filter: node.First("musterFilter")}
	if c.serviceAt(dn.Parent()) == nil {
		v.rfc2782Path = rfc2782PathOf(t, dn, "tcp")
	}
	if name := node.First("musterFallback"); name != "" {
		v.fallback = dnsNameOf(strings.ToLower(name)) + "." // reversing the labels works both ways
	}
	switch {
	case !existed || old.filter != v.filter:
		c.fill(t, v, dn.Parent())
	case old.fallback != v.fallback:
		v.Pool, v.matcher, v.needsDN = old.Pool, old.matcher, old.needsDN
	default:
		return false
	}
	c.views.put(v)
	return true
}

// fill gives a new view the instances below its parent that match.
func (c *catalogIndex) fill(t *tree.Tree, v *View, parent schema.DN) {
	filter, _ := schema.ParseFilter(v.filter, filterLimits) // it was checked when it was written
	v.Pool, v.matcher = newPool(), t.Schema.Compile(filter, access.IsSecret)
	v.needsDN = v.matcher.Mentions(t.Schema.AttributeType("entryDN"))
	for s := range withPrefix(c.byKey, parent.Key()) {
		for i := range s.Instances(0) {
			if s.isPublic() && v.matches(t.ByID(i.id)) {
				v.swap(memberKey(i), nil, i)
			}
		}
	}
}
