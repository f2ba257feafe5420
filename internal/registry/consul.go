package registry

import (
	"net/netip"
	"slices"
	"strings"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/schema"
)

// StepNamed finds the public service or view with a lower-case name such as hbase.alice. The TTL is negative for the zone's.
func (c *Catalog) StepNamed(name string) (step Step, ttl int, found bool) {
	if !model.IsName(name) {
		return step, ttl, false
	}
	path, ttl := pathOfName(name), -1
	service, rest := c.Find(path)
	if service != nil {
		ttl = service.TTL
		if rest == "" {
			return c.ServiceStep(service), ttl, true
		}
	}
	if view, rest := c.FindView(path); view != nil && rest == "" {
		return c.ViewStep(view), ttl, true
	}
	return step, ttl, false
}

// IsTagged takes a tag in lower case, which may have dots.
func (c *Catalog) IsTagged(i *Instance, tag string) bool {
	if model.IsLabel(tag) {
		return slices.Contains(i.Tags, tag)
	}
	return slices.ContainsFunc(model.Public(c.tree.ByID(i.node.ID).Entry).Values(model.AttrTag).Slice(), func(own string) bool { return strings.EqualFold(own, tag) })
}

// NodeAddresses returns those of what Consul's clients call a node, if anyone may read an instance on it.
func (c *Catalog) NodeAddresses(name string) (addresses []netip.Addr, exists bool) {
	t, filter := c.tree, model.OnNode(name).Filter
	if !model.IsHostName(name) {
		return nil, false
	}
	matcher := t.Schema.Compile(filter, nil)
	isPublic := func(node *tree.Node) bool {
		return node.Flaw == nil && !t.IsClosed(node.DN) && !isWithheld(node) && !isWithheld(t.Get(node.DN.Parent()))
	}
	var oldest schema.Entry
	for node := range t.Candidates(t.Services, schema.WholeSubtree, filter).All {
		if !model.IsOlder(node.Entry, oldest) {
			continue
		}
		if entry := model.Public(node.Entry); matcher.Match(entry) && isPublic(node) {
			if exists = true; len(model.NodeAddresses(name, entry)) > 0 {
				oldest = entry
			}
		}
	}
	if oldest.IsZero() {
		return nil, exists
	}
	return model.NodeAddresses(name, oldest), true
}
