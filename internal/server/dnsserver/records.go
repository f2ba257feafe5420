package dnsserver

import (
	"iter"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"

	"example.com/muster/internal/model"
	"example.com/muster/internal/registry"
	"example.com/muster/internal/wire/dnswire"
)

const (
	// alwaysPacked is the size up to which a set is packed whole, and so kept,
	// even for a reply that cannot hold it.
	alwaysPacked = 2048
	// maxData keeps one record within a message.
	maxData = 60_000
)

// answer returns the set for a query, or nil. A query for ANY gets one (RFC 8482).
func (n *name) answer(typ dnswire.Type, room int) *dnswire.Set {
	if typ != dnswire.ANY {
		return n.records(typ, room)
	}
	for set := range n.sets(room) {
		return set
	}
	return nil
}

// sets yields the name's records of every type.
func (n *name) sets(room int) iter.Seq[*dnswire.Set] {
	return func(yield func(*dnswire.Set) bool) {
		for _, set := range n.fixed {
			if set.Len() > 0 && !yield(set) {
				return
			}
		}
		for _, typ := range n.types {
			if set := n.records(typ, room); set != nil && !yield(set) {
				return
			}
		}
	}
}

// records returns the name's records of a type, or nil if there are none. Of a
// large set it may return only some, but then more than fit in room.
func (n *name) records(typ dnswire.Type, room int) *dnswire.Set {
	var set *dnswire.Set
	if slices.Contains(n.types, typ) {
		set = n.fromRegistry(typ, max(room, alwaysPacked))
	} else if i := slices.IndexFunc(n.fixed, func(fixed *dnswire.Set) bool { return fixed.Type() == typ }); i >= 0 {
		set = n.fixed[i]
	}
	if set == nil || set.Len() == 0 {
		return nil
	}
	return set
}

func (n *name) fromRegistry(typ dnswire.Type, limit int) *dnswire.Set {
	if n.document != nil {
		return n.catalog.Text(n.document, n.ttl).Records
	}
	if n.pool != nil && n.instance == nil && typ != dnswire.TXT {
		return n.fromPool(typ, limit)
	}
	set := dnswire.NewSet(typ, n.ttl)
	switch {
	case typ == dnswire.TXT:
		set.AddTXT(n.text)
	case typ == dnswire.PTR:
		n.addListing(set, limit)
	case n.instance != nil:
		n.add(set, n.instance)
	}
	return set
}

// fromPool stops beyond limit, so that a query of a huge service costs no more
// than its reply. It starts anywhere, so that every instance gets its turn.
func (n *name) fromPool(typ dnswire.Type, limit int) *dnswire.Set {
	key := ""
	if n.endpoint != "" || n.tag != "" || n.standby {
		key = n.protocol + n.endpoint + "." + n.tag
		if n.standby {
			key += "."
		}
	}
	if n.preferred {
		key += preferredPath
	}
	if set := n.pool.Packed().Get(typ, n.ttl, key); set != nil {
		n.keptUnder(key)
		return set
	}
	if set := n.pool.Packed().Sample(typ, n.ttl, key); set != nil && set.Size() > limit {
		return set
	}
	set := dnswire.NewSet(typ, n.ttl)
	set.Grow(min(n.pool.Len(), 40))
	members := n.members
	if typ.HasPriority() {
		members = n.ranked
	}
	var priority uint16
	for instance := range members(n.anyStart()) {
		if n.preferred && set.Len() > 0 && instance.Priority != priority {
			break
		}
		priority = instance.Priority
		if set.Size() > limit {
			if limit == alwaysPacked {
				n.pool.Packed().PutSample(key, set)
			}
			return set
		}
		if n.includes(instance) {
			n.add(set, instance)
		}
	}
	if n.pool.Packed().Put(key, set) {
		n.keptUnder(key)
	}
	return set
}

func (n *name) anyStart() int { return rand.IntN(max(1, n.pool.Len())) }

func (n *name) includes(member *registry.Instance) bool {
	return member.Serving || n.standby && member.Standby
}

func (n *name) keptUnder(key string) {
	if n.inOneService {
		n.kept = answerKey{n.pool.Packed(), n.ttl, key}
	}
}

// members yields the instances of the pool that can give the name a record.
func (n *name) members(start int) iter.Seq[*registry.Instance] {
	switch {
	case n.narrowed != nil:
		return n.narrowed
	case n.tag != "" && n.fellBack(): // perhaps to a view, which has no index of tags
		return withTag(n.pool.Instances(start), n.tag)
	case n.tag != "":
		return n.service.Tagged(n.tag, start)
	}
	return n.pool.Instances(start)
}

func withTag(instances iter.Seq[*registry.Instance], tag string) iter.Seq[*registry.Instance] {
	return func(yield func(*registry.Instance) bool) {
		instances(func(i *registry.Instance) bool { return !slices.Contains(i.Tags, tag) || yield(i) })
	}
}

// ranked is like members, with the best priority first.
func (n *name) ranked(start int) iter.Seq[*registry.Instance] {
	if n.narrowed != nil || !n.pool.HasPriorities() {
		return n.members(start)
	}
	return n.pool.ByPriority(n.tag, start)
}

func (n *name) add(set *dnswire.Set, instance *registry.Instance) {
	switch set.Type() {
	case dnswire.SRV:
		n.addSRV(set, instance)
	case dnswire.URI:
		if target := n.uriOf(instance); target != "" && len(target) <= maxData {
			set.AddURI(instance.Priority, instance.Weight, target)
		}
	case dnswire.PTR:
		set.AddName(nil, instance.Name, serviceType(n.service), n.zone.name)
	default:
		set.AddAddresses(instance.Addresses()...)
	}
}

// serviceType returns _SERVICE._PROTOCOL.PARENT without the zone.
func serviceType(s *registry.Service) string {
	own, parent, _ := strings.Cut(s.Name, ".")
	return "_" + own + "._" + s.Protocol + "." + parent
}

func (n *name) endpointOf(instance *registry.Instance) (endpoint registry.Endpoint) {
	for _, candidate := range instance.Endpoints {
		if candidate.Name == n.endpoint && candidate.Protocol == n.protocol {
			return candidate
		}
	}
	return endpoint
}

func (n *name) addSRV(set *dnswire.Set, instance *registry.Instance) {
	port, host := instance.Port, ""
	if n.endpoint != "" {
		endpoint := n.endpointOf(instance)
		port = endpoint.Port
		if !endpoint.Address.IsValid() {
			host = endpoint.Host
		} else if !slices.Contains(instance.Addresses(), endpoint.Address) {
			return // a target must be a name (RFC 2782)
		}
	}
	if host == "" && instance.Bare {
		host = instance.Host()
	}
	switch {
	case port == 0:
	case host != "":
		set.AddSRV(instance.Priority, instance.Weight, port, nil, strings.ToLower(host))
	default:
		set.AddSRV(instance.Priority, instance.Weight, port, instance.Addresses(), instance.Name, instance.Service, n.zone.name)
	}
}

// uriOf fills an empty host with the name that SRV would give.
// It is "" if the instance lacks the endpoint.
func (n *name) uriOf(instance *registry.Instance) string {
	endpoint := n.endpointOf(instance)
	uri, _ := url.Parse(endpoint.URI) // it was checked when it was written
	if endpoint.Host != "" || endpoint.Port == 0 {
		return uri.String()
	}
	if instance.Bare {
		return model.WithHost(uri, strings.TrimSuffix(instance.Host(), "."))
	}
	return model.WithHost(uri, instance.Name+"."+instance.Service+"."+n.zone.name)
}

// grpcText splits a musterGrpcConfig into the strings of a TXT record; nil for none.
func grpcText(config string) (text []string) {
	if config == "" {
		return nil
	}
	for part := range slices.Chunk([]byte("grpc_config="+config), 255) {
		text = append(text, string(part))
	}
	return text
}

// addListing adds the holders of an address, or the service types of a namespace.
func (n *name) addListing(set *dnswire.Set, limit int) {
	if n.zone.reverse != "" {
		holders, _ := n.catalog.Holders(n.listing)
		if limit > alwaysPacked { // a small reply is not worth a pass over them all, and has TC
			all := slices.Collect(holders)
			start := rand.IntN(max(1, len(all)))
			holders = slices.Values(slices.Concat(all[start:], all[:start]))
		}
		for instance := range holders {
			set.AddName(nil, instance.Name, instance.Service, n.zone.name)
			if set.Size() > limit {
				return
			}
		}
		return
	}
	for s := range n.catalog.ServicesIn(n.listing, rand.Float64()) {
		set.AddName(nil, serviceType(s), n.zone.name)
		if set.Size() > limit {
			return
		}
	}
}
