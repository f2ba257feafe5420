package registry

import (
	"iter"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/internal/wire/dnswire"
	"example.com/muster/schema"
)

// View is one version of a saved filter, with the instances that match it. Only
// views that anyone may read are in a Catalog. Do not change it.
type View struct {
	Pool
	fallback fallback
	// rfc2782Path is empty for a view below a service.
	path, rfc2782Path string
	// key is its parent's key, a space and its name.
	key    string
	filter *viewFilter
	// editor is the copy of the index that may still change the Pool.
	editor *editor
}

// Paths is as for a Service, but a view below a service has only its own.
func (v *View) Paths() (own, rfc2782 string) { return v.path, v.rfc2782Path }

// FindView is like Find.
func (c *Catalog) FindView(path string) (found *View, rest string) {
	return findPrefix(c.views.byPath, path)
}

// Views yields each view once.
func (c *Catalog) Views() iter.Seq[*View] { return withPrefix(c.views.byParent, "") }

type views struct {
	byPath, byParent *btree.Map[string, *View]
	// filters has those of the views that have their members. The others are
	// unfilled, by key, until Complete; so a snapshot has none.
	filters  filterIndex
	unfilled map[string]*viewFilter
}

func newViews() views {
	return views{byPath: btree.NewMap[string, *View](degree), byParent: btree.NewMap[string, *View](degree)}
}

func (all *views) clone(by *editor) views {
	return views{tree.Fork(all.byPath), tree.Fork(all.byParent), all.filters.clone(by), maps.Clone(all.unfilled)}
}

func (all *views) put(v *View) {
	all.byParent.Set(v.key, v)
	all.byPath.Set(v.path, v)
	if v.rfc2782Path != "" {
		all.byPath.Set(v.rfc2782Path, v)
	}
}

// drop takes a filter out of use.
func (all *views) drop(f *viewFilter) {
	if all.unfilled[f.key] == nil {
		all.filters.file(f, -1)
	}
	delete(all.unfilled, f.key)
}

func memberKey(i *Instance) string { return i.Name + "." + i.Service }

// setMember gives a view that member under the key, or none for nil. It reports whether the view changed.
func (c *catalogIndex) setMember(f *viewFilter, key string, member *Instance) bool {
	v, _ := c.views.byParent.Get(f.key)
	held, _ := v.instances.Get(key)
	if held == member || held != nil && member != nil && member.answersLike(held) {
		return false
	}
	if v.editor != c.editor {
		v = new(*v)
		v.Pool, v.editor = v.fork(), c.editor
		c.views.put(v)
	}
	v.swap(key, held, member)
	return true
}

// updateMember tells the views above an instance of its new state, which is nil
// if it is gone or closed. It reports whether any view changed.
func (c *catalogIndex) updateMember(t *tree.Tree, named, current *Instance, before, after *tree.Node) (changed bool) {
	var matched []*viewFilter
	if current != nil {
		matched = c.views.filters.matching(t.Schema, after)
		changed = len(c.views.unfilled) > 0 // there is no telling yet
	}
	former := c.views.filters.matching(t.Schema, before)
	if len(matched)+len(former) == 0 {
		return changed
	}
	key := memberKey(named)
	for _, f := range former {
		if _, stays := slices.BinarySearchFunc(matched, f, compareKeys); !stays {
			changed = c.setMember(f, key, nil) || changed
		}
	}
	for _, f := range matched {
		changed = c.setMember(f, key, current) || changed
	}
	return changed
}

func (c *catalogIndex) updateView(t *tree.Tree, dn schema.DN, node *tree.Node) bool {
	key := dn.Parent().Key() + " " + nameOf(dn)
	old, existed := c.views.byParent.Get(key)
	if node == nil || t.IsClosed(dn) || isWithheld(node) {
		if existed {
			c.views.drop(old.filter)
			c.views.byParent.Delete(key)
			c.views.byPath.Delete(old.path)
			c.views.byPath.Delete(old.rfc2782Path)
		}
		return existed
	}
	v := &View{key: key, path: pathOf(t, dn)}
	if c.serviceAt(dn.Parent()) == nil {
		v.rfc2782Path = rfc2782PathOf(t, dn, "tcp")
	}
	read := model.ReadView(node.Entry)
	v.fallback = newFallback(read.Fallback)
	switch {
	case !existed || old.filter.text != read.Filter:
		if existed {
			c.views.drop(old.filter)
		}
		if c.views.unfilled == nil {
			c.views.unfilled = map[string]*viewFilter{}
		}
		v.Pool, v.filter, v.editor = newPool(), newViewFilter(t.Schema, key, dn.Parent(), read), c.editor
		c.views.unfilled[key] = v.filter
	case old.fallback != v.fallback:
		v.Pool, v.filter, v.editor = old.Pool, old.filter, old.editor
	default:
		return false
	}
	c.views.put(v)
	return true
}

// fillViews fills the new views. Those with one parent do so together, so that
// a start or an import visits its instances a few times, and not once for each.
func (c *catalogIndex) fillViews(t *tree.Tree) {
	if c.views.unfilled == nil {
		return
	}
	byParent := map[string][]*viewFilter{}
	twins := map[[2]string][]*viewFilter{}
	for _, f := range c.views.unfilled {
		same := [2]string{f.parent.Key(), f.text}
		if twins[same] == nil {
			byParent[f.parent.Key()] = append(byParent[f.parent.Key()], f)
		}
		twins[same] = append(twins[same], f)
		c.views.filters.file(f, +1)
	}
	c.views.unfilled = nil
	for parent, filters := range byParent {
		// A search is cheaper while the equality index narrows it down.
		budget := 0
		for s := range c.services.within(parent) {
			budget += s.Len()
		}
		for len(filters) > 0 && len(filters)*searchCost < budget {
			budget -= searchCost + c.fillBySearch(t, filters[0])
			filters = filters[1:]
		}
		c.fillTogether(t, parent, filters)
	}
	for _, filters := range twins {
		c.share(filters[0], filters[1:])
	}
}

// share gives the members of one view to others with the same parent and filter.
func (c *catalogIndex) share(filled *viewFilter, others []*viewFilter) {
	source, _ := c.views.byParent.Get(filled.key)
	for _, f := range others {
		v, _ := c.views.byParent.Get(f.key)
		v = new(*v)
		v.Pool, v.editor = source.Pool, nil // so each copies what it changes
		v.packed = &dnswire.Cache{}
		c.views.put(v)
		source.editor = nil
	}
}

// searchCost is that of starting a search, in entries visited.
const searchCost = 16

func (c *catalogIndex) fillBySearch(t *tree.Tree, f *viewFilter) (visited int) {
	for node := range t.Candidates(f.parent, schema.WholeSubtree, f.Parsed).All {
		visited++
		if !node.Has(model.AttrServing) || !f.Matches(model.Public(node.Entry)) {
			continue
		}
		owner := c.serviceAt(node.DN.Parent())
		if !owner.isPublic() {
			continue
		}
		if i := owner.Instance(nameOf(node.DN)); i != nil && i.node.ID == node.ID {
			c.setMember(f, memberKey(i), i)
		}
	}
	return visited
}

func (c *catalogIndex) fillTogether(t *tree.Tree, parent string, filters []*viewFilter) {
	if len(filters) == 0 {
		return
	}
	var index filterIndex
	for _, f := range filters {
		index.file(f, +1)
	}
	for s := range c.services.within(parent) {
		if !s.isPublic() {
			continue
		}
		for i := range s.Instances(0) {
			key := memberKey(i)
			for _, f := range index.matching(t.Schema, t.ByID(i.node.ID)) {
				c.setMember(f, key, i)
			}
		}
	}
}
