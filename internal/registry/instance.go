package registry

import (
	"net/netip"
	"slices"
	"strings"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/internal/util/memo"
	"example.com/muster/schema"
)

// Instance is what DNS needs of one running copy of a service, without credentials. Do not change it.
// A server has many, so what only it has is read from its entry when an answer is packed.
type Instance struct {
	// Name is in lower case.
	Name string
	*traits
	// Port is 0 if the instance has no main port.
	Port, Weight, Priority uint16
	// Standby is set if only its checks keep it from serving, and Bare if it has no address.
	Serving, Standby, Bare bool

	// closed is set if the instance is closed or withheld apart from its service.
	closed bool
	// node lacks the values that are withheld. In a view it may be an earlier state that answers alike.
	node *tree.Node
	// rank is its key in its service's candidates; "" if it cannot lead.
	rank string
}

// traits are what the instances of a service tend to have in common, and then share.
type traits struct {
	// Service is the Name of its Service.
	Service   string
	Endpoints []Endpoint
	// Tags are those that are DNS labels, in lower case.
	Tags []string
}

func (t traits) equal(other *traits) bool {
	return t.Service == other.Service && slices.Equal(t.Endpoints, other.Endpoints) && slices.Equal(t.Tags, other.Tags)
}

// Host returns its host name, or "".
func (i *Instance) Host() string { return i.node.User().First("host") }

// Addresses returns them in a new slice.
func (i *Instance) Addresses() []netip.Addr {
	return model.Registration{Addresses: i.node.User().Values("ipHostNumber")}.Place().Addresses
}

func (i *Instance) place() model.Place { return model.Place{Host: i.Host(), Addresses: i.Addresses()} }

// Meta returns the metadata that anyone may see.
func (i *Instance) Meta() (meta []string) {
	for value := range i.node.User().Values(model.AttrMeta).All() {
		if shown := model.WithoutCredentials(model.AttrMeta, value); shown != "" {
			meta = append(meta, shown)
		}
	}
	return meta
}

// parsedValues remembers the values that a service's instances tend to share.
type parsedValues struct {
	// endpoints holds one each, or none for a value that is not valid.
	endpoints memo.Table[[]Endpoint]
	tags      memo.Table[[]string]
}

func (p *parsedValues) endpoint(value string) []Endpoint { return p.endpoints.Get(value, endpointsOf) }

// extend shares more with others for as long as it is all there is.
func extend[E Endpoint | string](list, more []E) []E {
	if list == nil {
		return more
	}
	return append(list, more...)
}

// newInstance takes the instance's service, or nil where that does not matter.
func (p *parsedValues) newInstance(t *tree.Tree, node *tree.Node, owner *Service) *Instance {
	withheld := false
	if t.HasWithheld() && node.Has(model.AttrWithheld) {
		withheld = isWithheld(node) && !isWithheld(t.Get(node.DN.Parent()))
		node = &tree.Node{Entry: model.WithoutWithheld(node.Entry, node.Entry), ID: node.ID}
	}
	r := model.ReadRegistration(node.User())
	i := &Instance{
		Name: nameOf(node.DN), Port: uint16(r.Port), Weight: uint16(r.Weight), Priority: uint16(r.Priority),
		Serving: r.Serving, Standby: r.IsStandby(), Bare: r.Addresses == schema.Values{}, closed: r.Closed || withheld, node: node,
	}

	var own traits
	for value := range r.Endpoints.All() {
		own.Endpoints = extend(own.Endpoints, p.endpoint(value))
	}
	for value := range r.Tags.All() {
		own.Tags = extend(own.Tags, p.tags.Get(value, labelsOf))
	}
	if owner != nil {
		own.Service = owner.Name
		if _, first, found := owner.instances.Min(); found && own.equal(first.traits) {
			i.traits = first.traits
			return i
		}
	}
	i.traits = new(own)
	return i
}

// labelsOf returns the one label that a tag has in DNS, or none.
func labelsOf(tag string) []string {
	if !model.IsLabel(tag) {
		return nil
	}
	return []string{strings.ToLower(tag)}
}

// isWithheld reports whether a provider hides the entry, which may be nil, from anonymous clients.
func isWithheld(node *tree.Node) bool {
	return node != nil && model.Withholds(node.Entry, model.WithheldEntry)
}

// counts reports whether the instance serves for all to see. Nil does not.
func (i *Instance) counts() bool { return i != nil && i.Serving && !i.closed }

func (i *Instance) answersLike(other *Instance) bool {
	return i.Serving == other.Serving && i.closed == other.closed && i.Standby == other.Standby &&
		i.Port == other.Port && i.Weight == other.Weight && i.Priority == other.Priority &&
		slices.Equal(i.Endpoints, other.Endpoints) && slices.Equal(i.Tags, other.Tags) &&
		(i.node == other.node || strings.EqualFold(i.Host(), other.Host()) && slices.Equal(i.Addresses(), other.Addresses()) && slices.Equal(i.Meta(), other.Meta()))
}
