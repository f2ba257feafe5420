package dnsserver

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	"example.com/muster/internal/model"
	"example.com/muster/internal/registry"
	"example.com/muster/internal/wire/dnswire"
)

// content lists the records of a zone in one state. It only lists names: their
// records come from resolve, so a secondary cannot answer differently.
type content struct {
	zone    *zone
	catalog *registry.Catalog
	yield   func(dnswire.Record) bool
	stopped bool
	// listed holds the paths that addOnce has done.
	listed map[string]bool
	// byEndpoint holds each group's instances by endpointPath, for the service or view at hand.
	byEndpoint map[group]map[string][]*registry.Instance
}

// group is the instances of a pool that have a tag, or all of them.
type group struct {
	pool *registry.Pool
	tag  string
}

// records yields all but the SOA.
func (z *zone) records(catalog *registry.Catalog) iter.Seq[dnswire.Record] {
	return func(yield func(dnswire.Record) bool) {
		c := &content{zone: z, catalog: catalog, yield: yield, listed: map[string]bool{}}
		for path, sets := range z.fixed {
			c.emit(path, sets...)
		}
		for s := range catalog.Services() {
			c.addTypes(s)
			c.addService(s, nil)
			if c.stopped {
				return
			}
		}
		for view := range catalog.Views() {
			c.addView(view)
		}
		c.addDocuments(nil)
	}
}

func (c *content) emit(path string, sets ...*dnswire.Set) {
	owner := string(dnswire.AppendPath(nil, path, c.zone.authority.Zone))
	if len(owner) > dnswire.MaxNameSize { // an endpoint below a view with a long name
		return
	}
	for _, set := range sets {
		for record := range c.zone.transferred(set, owner) {
			c.stopped = c.stopped || !c.yield(record)
		}
	}
}

func (c *content) addName(path string) {
	if !c.stopped {
		n, _ := c.zone.resolve(c.catalog, path)
		if n.belowDNAME {
			return
		}
		if n.endpoint != "" && n.pool != nil && n.instance == nil {
			c.narrow(&n)
		}
		c.emit(path, slices.Collect(n.sets(math.MaxInt))...)
	}
}

// narrow spares an endpoint's name a pass over the pool, whose instances may
// each have an endpoint of their own.
func (c *content) narrow(n *name) {
	key := group{n.pool, n.tag}
	holders := c.byEndpoint[key]
	if holders == nil {
		holders = map[string][]*registry.Instance{}
		for instance := range n.ranked(0) {
			for _, endpoint := range instance.Endpoints {
				path := endpointPath(endpoint.Protocol, endpoint.Name)
				holders[path] = append(holders[path], instance)
			}
		}
		c.byEndpoint[key] = holders
	}
	n.narrowed = slices.Values(holders[endpointPath(n.protocol, n.endpoint)])
}

// addShared adds the names that stand for several instances of one service or view.
func (c *content) addShared(paths map[string]bool) {
	c.byEndpoint = map[group]map[string][]*registry.Instance{}
	for path := range paths {
		c.addName(path)
		c.addName(path + preferredPath)
	}
}

// addOnce adds a name that many services contribute to. It goes whole, so that it can be trimmed.
func (c *content) addOnce(path string) {
	if !c.listed[path] {
		c.listed[path] = true
		c.addName(path)
	}
}

// addTypes adds the service types of a service's namespace.
func (c *content) addTypes(s *registry.Service) {
	if c.zone.reverse == "" {
		own, _ := s.Paths()
		c.addOnce(parentOf(own) + typesPath)
	}
}

func endpointPath(protocol, name string) string { return "_" + protocol + "._" + name + "." }

// addService leaves out the own names of the instances that other, another
// version of the service or nil, has too.
func (c *content) addService(s, other *registry.Service) {
	own, rfc2782 := s.Paths()
	if other != nil && (other.TTL != s.TTL || other.Protocol != s.Protocol) {
		other = nil
	}
	shared := map[string]bool{}
	for instance := range s.Instances(0) {
		if other == nil || other.Instance(instance.Name) != instance {
			c.addInstance(s, instance)
		}
		for _, tag := range instance.Tags {
			shared[rfc2782+"_sub."+tag+"."] = true
		}
		noteTags(shared, own, instance)
	}
	if c.zone.reverse != "" {
		return
	}
	shared[rfc2782], shared[own+grpcPath] = true, true
	for _, path := range []string{own, own + "leader."} {
		shared[path] = true
		for protocol, name := range s.Endpoints() {
			shared[path+endpointPath(protocol, name)] = true
		}
	}
	if chosen, _, _ := model.Choose(c.catalog.ServiceStep(s)); chosen.Pool != &s.Pool {
		for instance := range chosen.Instances(0) {
			noteTags(shared, own, instance)
		}
		for protocol, name := range chosen.Endpoints() {
			shared[own+endpointPath(protocol, name)] = true
		}
	}
	noteBranches(shared, own, c.catalog.ServiceStep(s))
	c.addShared(shared)
}

// noteTags notes the names that an instance's tags make below the service at own.
func noteTags(paths map[string]bool, own string, instance *registry.Instance) {
	for _, tag := range instance.Tags {
		paths[own+tagsPath+tag+"."] = true
		for _, endpoint := range instance.Endpoints {
			paths[own+tagsPath+tag+"."+endpointPath(endpoint.Protocol, endpoint.Name)] = true
		}
	}
}

// noteBranches notes the DNAMEs of the service or view at own.
func noteBranches(paths map[string]bool, own string, step registry.Step) {
	if _, _, elsewhere := model.Choose(step); elsewhere != "" {
		for _, branch := range branchPaths {
			paths[own+branch] = true
		}
	}
}

func (c *content) addInstance(s *registry.Service, instance *registry.Instance) {
	if c.zone.reverse != "" {
		for _, address := range instance.Addresses() {
			if path, inZone := strings.CutPrefix(dnswire.ReversePath(address, address.BitLen()), c.zone.reverse); inZone {
				c.addOnce(path)
			}
		}
		return
	}
	own, rfc2782 := s.Paths()
	c.addName(own + instance.Name + ".")
	c.addName(rfc2782 + instance.Name + ".")
	for _, endpoint := range instance.Endpoints {
		c.addName(own + instance.Name + "." + endpointPath(endpoint.Protocol, endpoint.Name))
	}
}

func parentOf(path string) string { return path[:strings.LastIndexByte(path[:len(path)-1], '.')+1] }

func (c *content) addView(view *registry.View) {
	if c.zone.reverse != "" {
		return
	}
	own, rfc2782 := view.Paths()
	paths := map[string]bool{own: true, cmp.Or(rfc2782, own): true}
	for step := range model.Chain(c.catalog.ViewStep(view)) {
		for protocol, name := range step.Endpoints() {
			paths[own+endpointPath(protocol, name)] = true
		}
	}
	noteBranches(paths, own, c.catalog.ViewStep(view))
	c.addShared(paths)
}

// difference returns the records that went and came between two states. It
// lists only the services, views and documents that are not the same version in both.
func (z *zone) difference(before, after *registry.Catalog) (removed, added []dnswire.Record) {
	old := map[dnswire.Record]bool{}
	z.listChanged(before, after, func(record dnswire.Record) bool {
		old[record] = true
		return true
	})
	z.listChanged(after, before, func(record dnswire.Record) bool {
		if !old[record] {
			added = append(added, record)
		}
		delete(old, record)
		return true
	})
	return slices.Collect(maps.Keys(old)), added
}

func (z *zone) listChanged(catalog, other *registry.Catalog, yield func(dnswire.Record) bool) {
	c := &content{zone: z, catalog: catalog, yield: yield, listed: map[string]bool{}}
	c.addChanged(catalog, other)
	c.addDocuments(other)
	if z.reverse != "" { // an address that gains or loses a holder must be listed in both states
		c.addChanged(other, catalog)
	}
}

func (c *content) addChanged(catalog, other *registry.Catalog) {
	for s := range catalog.Services() {
		c.addTypes(s)
		own, _ := s.Paths()
		if twin, rest := other.Find(own); rest != "" {
			c.addService(s, nil)
		} else if twin == nil || twin.Packed() != s.Packed() || s.HasFallback() && !resolvesAlike(catalog.ServiceStep(s), other.ServiceStep(twin)) {
			c.addService(s, twin)
		}
	}
	for view := range catalog.Views() {
		own, _ := view.Paths()
		twin, _ := other.FindView(own)
		parent, _ := catalog.Find(own)
		otherParent, _ := other.Find(own)
		if twin != view || parent != otherParent || !resolvesAlike(catalog.ViewStep(view), other.ViewStep(view)) {
			c.addView(view)
		}
	}
}

// resolvesAlike reports whether a service or view has the same fallbacks in two states, and answers from the same one.
func resolvesAlike(a, b registry.Step) bool {
	samePool := func(a, b registry.Step) bool { return a.Pool == b.Pool }
	chosenA, failsOpenA, _ := model.Choose(a)
	chosenB, failsOpenB, _ := model.Choose(b)
	return samePool(chosenA, chosenB) && failsOpenA == failsOpenB &&
		slices.EqualFunc(slices.Collect(model.Chain(a)), slices.Collect(model.Chain(b)), samePool)
}
