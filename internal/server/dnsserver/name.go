package dnsserver

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"example.com/muster/internal/model"
	"example.com/muster/internal/registry"
	"example.com/muster/internal/wire/dnswire"
)

// name is what a DNS name stands for. With neither fixed nor types it has no records.
type name struct {
	zone    *zone
	catalog *registry.Catalog
	ttl     uint32
	fixed   []*dnswire.Set
	// types are those that the registry can give it, in the order that ANY tries them.
	types []dnswire.Type
	// text is its TXT record, if it has that type.
	text []string
	// document, if set, has its TXT records instead.
	document *registry.Document

	// The name stands for instance, or else for those of pool that serve.
	instance *registry.Instance
	pool     *registry.Pool
	// standby takes those on standby instead.
	standby bool
	// preferred takes only those with the best priority.
	preferred bool
	// tag narrows the pool, which is then that of service or of its fallback.
	tag     string
	service *registry.Service
	// protocol and endpoint are set for _ENDPOINT._PROTOCOL.
	protocol, endpoint string
	// narrowed, if set, yields those of the pool that have the tag and the endpoint.
	narrowed iter.Seq[*registry.Instance]
	// listing is the path that a list of service types or of addresses is about.
	listing string

	// belowDNAME is set if a transfer has that in place of the name.
	belowDNAME bool
	// ofLeader is set at and below leader.SERVICE.
	ofLeader bool
	// inOneService is set if nothing but the service's version decides the name's records.
	inOneService bool
	// kept is then where the last set was packed, if it was kept.
	kept answerKey
}

// The types that each form of name can have.
var (
	hostTypes     = []dnswire.Type{dnswire.A, dnswire.AAAA, dnswire.SRV, dnswire.TXT}
	portTypes     = []dnswire.Type{dnswire.SRV, dnswire.TXT}
	browseTypes   = []dnswire.Type{dnswire.SRV, dnswire.TXT, dnswire.PTR}
	subtypeTypes  = []dnswire.Type{dnswire.PTR, dnswire.TXT}
	endpointTypes = []dnswire.Type{dnswire.SRV, dnswire.URI, dnswire.TXT}
	textTypes     = []dnswire.Type{dnswire.TXT}
	pointerTypes  = []dnswire.Type{dnswire.PTR}
)

const (
	// typesPath is that of _services._dns-sd._udp (RFC 6763 section 9).
	typesPath = "_udp._dns-sd._services."
	grpcPath  = "_grpc_config."
)

// resolve also reports whether the name exists: an ancestor of one that does
// is there, though empty (RFC 8020).
func (n *name) resolve(z *zone, catalog *registry.Catalog, path string) (exists bool) {
	*n = name{zone: z, catalog: catalog, ttl: z.ttl}
	if z.reverse != "" {
		n.fixed, n.types, n.listing = z.fixed[path], pointerTypes, z.reverse+path
		_, exists = catalog.Holders(n.listing)
		return exists || path == ""
	}
	service, rest := catalog.Find(path)
	if service != nil {
		exists = n.inService(service, path, rest)
	} else if view, rest := catalog.FindView(path); view != nil {
		exists = n.inView(view, path, rest)
	} else {
		n.fixed, exists = z.fixed[path]
		exists = exists || catalog.Encloses(path)
	}
	if !exists {
		n.types = nil
		exists = n.towardsTypes(path) || n.atPreferred(path) || n.atDocument(path)
	}
	return exists
}

func (z *zone) resolve(catalog *registry.Catalog, path string) (n name, exists bool) {
	exists = n.resolve(z, catalog, path)
	return n, exists
}

// towardsTypes resolves a namespace's list of service types, and its ancestors.
func (n *name) towardsTypes(path string) bool {
	at := strings.Index("."+path, "._")
	if at < 0 || !strings.HasPrefix(typesPath, path[at:]) {
		return false
	}
	for range n.catalog.ServicesIn(path[:at], 0) {
		n.listing, n.ttl, n.pool = path[:at], n.zone.ttl, nil
		if path[at:] == typesPath {
			n.types = pointerTypes
		}
		return true
	}
	return false
}

func isRFC2782(path, rest string) bool { return strings.Contains(path[:len(path)-len(rest)], "._") }

func (n *name) inService(s *registry.Service, path, rest string) (exists bool) {
	if s.TTL >= 0 {
		n.ttl = uint32(s.TTL)
	}
	n.service, n.inOneService = s, true
	if target := n.answerFrom(n.catalog.ServiceStep(s)); target != "" && n.leaves(target, path, rest, true) {
		return true
	}
	if s.HasFallback() && !s.Serves() {
		n.inOneService = false
	}
	if isRFC2782(path, rest) {
		return n.inServiceType(rest)
	}
	label, below, _ := strings.Cut(rest, ".")
	n.types = hostTypes
	switch {
	case rest == grpcPath:
		n.types, n.text = textTypes, grpcText(s.GRPCConfig)
		return n.text != nil
	case rest == "" || rest[0] == '_':
		n.text, below = s.Meta, rest
	case label == "leader":
		return s.Ranks() && n.atLeader(below)
	case label == "tag":
		if n.tag, below, _ = strings.Cut(below, "."); n.tag == "" {
			n.types = nil
		}
		if !s.HasTag(n.tag) && !n.fallbackHasTag() {
			return false
		}
	default:
		if n.instance = s.Instance(label); n.instance == nil {
			view, rest := n.catalog.FindView(path)
			return view != nil && n.inView(view, path, rest)
		}
		// With no record at all, a secondary would not know the name.
		if n.text = n.instance.Meta(); len(n.text) == 0 && (n.instance.Port != 0 || !n.instance.Bare) {
			n.types = hostTypes[:len(hostTypes)-1]
		}
	}
	return below == "" || n.atEndpoint(below) && n.hasEndpoint()
}

func (n *name) atLeader(rest string) (exists bool) {
	n.ofLeader, n.pool = true, &n.service.Pool
	leader, epoch := n.service.Leader()
	if rest != "" && (!n.atEndpoint(rest) || !n.hasEndpoint()) {
		return false
	}
	n.instance, n.pool = leader, nil
	if leader != nil && rest == "" {
		n.text = []string{"instance=" + leader.Name, "epoch=" + strconv.FormatUint(epoch, 10)}
	}
	return true
}

// inServiceType resolves what is at or below _SERVICE._PROTOCOL (RFC 6763).
func (n *name) inServiceType(rest string) (exists bool) {
	label, below, _ := strings.Cut(rest, ".")
	switch label {
	case "":
		n.types, n.text = browseTypes, n.service.Meta
		if n.fellBack() { // whose instances have no names here to browse
			n.types = portTypes
		}
		return true
	case "_sub":
		if n.tag, below, _ = strings.Cut(below, "."); n.tag != "" {
			n.types = subtypeTypes
		}
		if n.fellBack() {
			n.pool, n.standby = &n.service.Pool, false
		}
		return below == "" && n.service.HasTag(n.tag)
	}
	if n.instance = n.service.Instance(label); n.instance != nil {
		n.types, n.text = portTypes, n.instance.Meta()
	}
	return n.instance != nil && below == ""
}

func (n *name) inView(view *registry.View, path, rest string) (exists bool) {
	step := n.catalog.ViewStep(view)
	n.inOneService = false
	if target := n.answerFrom(step); target != "" && n.leaves(target, path, rest, false) {
		return true
	}
	if isRFC2782(path, rest) {
		n.types = portTypes
		return rest == ""
	}
	n.types = hostTypes
	return rest == "" || n.atEndpoint(rest) && chainHasEndpoint(step, n.protocol, n.endpoint)
}

func (n *name) answerFrom(step registry.Step) (elsewhere string) {
	chosen, failsOpen, elsewhere := model.Choose(step)
	n.pool, n.standby = chosen.Pool, failsOpen
	return elsewhere
}

// leaves is sendTo for either form of name. Those below that of RFC 2782 are of the instances here.
func (n *name) leaves(target, path, rest string, hasTags bool) bool {
	return (rest == "" || !isRFC2782(path, rest)) && n.sendTo(target, rest, hasTags)
}

// fellBack reports whether the pool is another than the service's own.
func (n *name) fellBack() bool { return n.pool != &n.service.Pool }

// fallbackHasTag takes an empty tag for any.
func (n *name) fallbackHasTag() bool {
	if !n.fellBack() {
		return false
	}
	for instance := range n.pool.Instances(0) {
		if slices.Contains(instance.Tags, n.tag) || n.tag == "" && len(instance.Tags) > 0 {
			return true
		}
	}
	return false
}

func chainHasEndpoint(first registry.Step, protocol, name string) bool {
	for step := range model.Chain(first) {
		if step.HasEndpoint(protocol, name) {
			return true
		}
	}
	return false
}

// atEndpoint reads the path _PROTOCOL._ENDPOINT., or its first label alone.
func (n *name) atEndpoint(rest string) (wellFormed bool) {
	protocol, rest, _ := strings.Cut(rest, ".")
	if protocol != "_tcp" && protocol != "_udp" {
		return false
	}
	n.protocol, n.types, n.text = protocol[1:], nil, nil
	if rest == "" {
		return true
	}
	label, rest, _ := strings.Cut(rest, ".")
	n.endpoint, wellFormed = strings.CutPrefix(label, "_")
	n.types = endpointTypes
	return wellFormed && n.endpoint != "" && rest == ""
}

// hasEndpoint takes an empty endpoint for any of the protocol.
func (n *name) hasEndpoint() bool {
	has := func(instance *registry.Instance) bool {
		return slices.ContainsFunc(instance.Endpoints, func(e registry.Endpoint) bool {
			return e.Protocol == n.protocol && (e.Name == n.endpoint || n.endpoint == "")
		})
	}
	if n.instance != nil {
		return has(n.instance)
	}
	inPool := n.pool.HasEndpoint(n.protocol, n.endpoint) || n.fellBack() && n.service.HasEndpoint(n.protocol, n.endpoint)
	if !inPool || n.tag == "" {
		return inPool
	}
	for instance := range n.service.Tagged(n.tag, 0) {
		if has(instance) {
			return true
		}
	}
	if n.fellBack() {
		for instance := range n.members(0) {
			if has(instance) {
				return true
			}
		}
	}
	return false
}
