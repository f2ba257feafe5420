package registry

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/tidwall/btree"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/schema"
)

// degree keeps B-tree nodes small: each write copies a path of them.
const degree = 8

// Catalog is the services of one snapshot. It finds them by path: the labels
// of a DNS name from the zone down, in lower case, each ending in a dot. The
// service hbase.alice has the paths "alice.hbase." and "alice._tcp._hbase.".
type Catalog struct {
	services           services
	instances, serving int
	views              views
	addresses          addresses
	documents          *documents
	// spelling is replaced when a host name changes only its case, which no answer but a document's shows.
	spelling *editor
	// tree is the state that it belongs to, once that is complete.
	tree *tree.Tree
}

// CatalogOf returns the catalog in the index of a tree that is under Rules.
func CatalogOf(index tree.Index) *Catalog {
	own, _ := index.(*catalogIndex)
	return &own.Catalog
}

// catalogIndex keeps the methods that change a Catalog from its readers.
type catalogIndex struct {
	Catalog
	requirements requirements
	subjects     subjects
	damping      damping
	places       *placeIndex
	// disabledHosts is replaced, never changed.
	disabledHosts map[string]bool
	// editor tells this copy of the index from every other.
	editor *editor
	values *parsedValues
	// outdated are the services of the last snapshot that this copy has replaced.
	outdated []*Service
	// edited is the last that it has stored, or nil. The next instance is often of that one too.
	edited *Service
}

// editor has a size, so that each has an address of its own.
type editor struct{ _ byte }

func catalogOf(t *tree.Tree) *catalogIndex {
	index, _ := t.Index.(*catalogIndex)
	return index
}

// Counts returns the number of services, of instances, and of those that serve.
func (c *Catalog) Counts() (services, instances, serving int) {
	return c.services.byID.Len(), c.instances, c.serving
}

// Find returns the service that has path, or the start of it, as one of its
// own, and the rest of path.
func (c *Catalog) Find(path string) (found *Service, rest string) {
	id, rest := findPrefix(c.services.byPath, path)
	return c.services.byID.Get(id), rest
}

// Encloses reports whether path is the start of some service's or view's path.
func (c *Catalog) Encloses(path string) bool {
	return hasPrefix(c.services.byPath, path) || hasPrefix(c.views.byPath, path)
}

// Services yields those that anyone may read, in the order of their DNs.
func (c *Catalog) Services() iter.Seq[*Service] {
	return func(yield func(*Service) bool) {
		c.services.within("")(func(s *Service) bool { return !s.isPublic() || yield(s) })
	}
}

// ServicesIn yields those of Services that are directly in the namespace with
// that path. It starts that far, from 0 to below 1, into the list and goes round.
func (c *Catalog) ServicesIn(path string, start float64) iter.Seq[*Service] {
	return func(yield func(*Service) bool) {
		prefix := path + "_" // the forms of RFC 2782
		position := func(key string) int {
			return sort.Search(c.services.byPath.Len(), func(i int) bool {
				held, _, _ := c.services.byPath.GetAt(i)
				return held >= key
			})
		}
		first := ""
		if start > 0 {
			from := position(prefix)
			first, _, _ = c.services.byPath.GetAt(from + int(start*float64(position(prefix+"\xff")-from)))
		}
		around(c.services.byPath, prefix, strings.TrimPrefix(first, prefix), func(id uint64) bool { return yield(c.services.byID.Get(id)) })
	}
}

func (r rules) NewIndex() tree.Index {
	return &catalogIndex{
		Catalog: Catalog{
			services: newServices(),
			views:    newViews(), addresses: addresses{r.reverse, btree.NewMap[string, *Instance](degree)},
			documents: newDocuments(r.zoneLength),
		},
		requirements: newRequirements(), subjects: newSubjects(), damping: newDamping(), editor: new(editor), values: r.values,
	}
}

func (c *catalogIndex) Clone() tree.Index {
	clone := *c
	clone.editor, clone.places, clone.outdated = new(editor), tree.Fork(c.places), nil
	clone.services, clone.addresses.holders = c.services.clone(), tree.Fork(c.addresses.holders)
	clone.views, clone.requirements, clone.subjects = c.views.clone(clone.editor), c.requirements.clone(), c.subjects.clone()
	clone.damping, clone.tree = c.damping.clone(), nil
	return &clone
}

func (c *catalogIndex) Complete(t *tree.Tree) {
	c.fillViews(t)
	if c.tree != t { // else it may have readers already
		c.tree = t
	}
}

func (c *catalogIndex) Publish() {
	for _, old := range c.outdated {
		if current := c.services.byID.Get(old.id); current == nil || current.packed != old.packed {
			old.packed.Retire()
		}
	}
	c.outdated = nil
}

func (c *catalogIndex) Supersede(latest tree.Index) {
	other, _ := latest.(*catalogIndex)
	c.outdated = other.services.byID.Values()
}

func (c *catalogIndex) serviceAt(dn schema.DN) *Service { return c.serviceByKey(dn.Key()) }

// serviceOver returns that of an instance, or nil. A write has looked up the parent before, so
// the way there is still in the CPU's cache.
func (c *catalogIndex) serviceOver(t *tree.Tree, dn schema.DN) *Service {
	if c.edited != nil && c.edited.key == dn.Parent().Key() {
		return c.edited
	}
	if parent := t.Get(dn.Parent()); parent != nil {
		return c.services.byID.Get(parent.ID)
	}
	return nil
}

func (c *catalogIndex) serviceByKey(key string) *Service {
	id, _ := c.services.byKey.Get(key)
	return c.services.byID.Get(id)
}

// servicesAt returns the service with that key, or those in the namespace with it.
func (c *catalogIndex) servicesAt(key string) []*Service {
	return slices.Collect(c.services.within(key))
}

func (c *catalogIndex) Update(t *tree.Tree, before, after *tree.Node) bool {
	changed := c.updateServices(t, before, after)
	return c.updateDocuments(t, before, after) || changed
}

func (c *catalogIndex) updateServices(t *tree.Tree, before, after *tree.Node) bool {
	node := cmp.Or(after, before)
	if !node.DN.Within(t.Services) && !node.DN.Equal(t.Suffix) {
		return false
	}
	k, old := kindOfNode(t, node), (*Service)(nil)
	if k == service {
		old = c.serviceAt(node.DN)
	}
	changed := c.updateEntry(t, k, before, after)
	if closes(before, after) || old != nil && !old.shapesInstancesLike(c.serviceAt(node.DN)) {
		for below := range t.Scan(node.DN, schema.Subordinates).All {
			changed = below.DN.Within(t.Services) && c.updateEntry(t, kindOfNode(t, below), below, below) || changed
		}
	}
	return changed
}

func (c *catalogIndex) updateEntry(t *tree.Tree, k kind, before, after *tree.Node) bool {
	node := cmp.Or(after, before)
	if cmp.Or(sound(before), sound(after)) == nil {
		return false
	}
	switch k {
	case instance:
		return c.updateInstance(t, node.DN, sound(before), sound(after))
	case service:
		c.updateRequirements(t, node.DN, sound(after))
		return c.updateService(t, node.DN, sound(after))
	case namespace:
		c.updateRequirements(t, node.DN, sound(after))
		if node.DN.Equal(t.Services) {
			c.disabledHosts = disabledHostsOf(sound(after))
		}
	case view:
		return c.updateView(t, node.DN, sound(after))
	default:
	}
	return false
}

// closes reports whether an entry that stays was closed or opened.
func closes(before, after *tree.Node) bool {
	return before != nil && after != nil &&
		(before.Has(model.AttrReader) != after.Has(model.AttrReader) || isWithheld(before) != isWithheld(after))
}

// replace puts one version of a service in the place of another; either may be nil.
func (c *catalogIndex) replace(old, current *Service) {
	if old != nil && old.editor != c.editor {
		c.outdated = append(c.outdated, old)
	}
	c.services.replace(old, current)
	c.edited = current
}

// editable returns a version of the service that no snapshot has yet. A batch
// of writes to one service thus copies it once.
func (c *catalogIndex) editable(s *Service) *Service {
	if s.editor == c.editor {
		return s
	}
	next := *s
	next.members = s.fork(c.editor)
	c.replace(s, &next)
	return &next
}

func (c *catalogIndex) updateService(t *tree.Tree, dn schema.DN, node *tree.Node) bool {
	old := c.serviceAt(dn)
	if node == nil {
		c.replace(old, nil)
		return old.isPublic()
	}
	current := newService(t, node, old, c.editor)
	c.replace(old, current)
	return old.isPublic() != current.isPublic() || current.isPublic() && !current.answersLike(old)
}

func (c *catalogIndex) updateInstance(t *tree.Tree, dn schema.DN, before, node *tree.Node) bool {
	owner := c.serviceOver(t, dn)
	if owner == nil {
		return false
	}
	old := owner.anyInstance(nameOf(dn))
	if old == nil && node == nil {
		return false
	}
	var current *Instance
	if node != nil {
		current = c.values.newInstance(t, node, owner)
		current.rank = rankOf(owner.ranking, current, node)
		c.subjects.update(owner, current, node)
		c.damping.update(node)
	} else {
		c.subjects.remove(old.node.ID)
		c.damping.remove(old.node.ID)
	}
	alike := old != nil && current != nil && current.answersLike(old)
	c.count(old, -1)
	c.count(current, +1)
	owner = c.editable(owner) // even if they are alike, or the old entry would stay in memory
	owner.swap(old, current)
	c.updatePlaces(owner, old, current)
	public := current
	if current == nil || current.closed || !owner.isPublic() {
		public = nil
	}
	c.addresses.update(old, public)
	respelled := alike && public != nil && before != nil && before.First("host") != node.First("host")
	if respelled {
		c.spelling = new(editor)
	}
	inViews := c.updateMember(t, cmp.Or(old, current), public, before, node)
	return inViews || respelled && c.documents.byPath.Len() > 0 || !alike && owner.isPublic() && (old != nil && !old.closed || public != nil)
}

func (c *catalogIndex) count(i *Instance, step int) {
	if i != nil {
		c.instances += step
		if i.Serving {
			c.serving += step
		}
	}
}
