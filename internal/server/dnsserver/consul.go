package dnsserver

import (
	"cmp"
	"encoding/hex"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"example.com/muster/internal/format/registries"
	"example.com/muster/internal/model"
	"example.com/muster/internal/registry"
	"example.com/muster/internal/wire/dnswire"
)

// consulName is what a name in Consul's domain stands for: instances, or else addresses.
type consulName struct {
	zone    *zone
	catalog *registry.Catalog
	ttl     uint32
	// pool is nil unless it is that of a service or view.
	pool      *registry.Pool
	standby   bool
	tag       string
	addresses []netip.Addr
	// elsewhere is the name in another zone that clients are sent to, if they are.
	elsewhere string
}

// lookUpInConsul answers in Consul's domain, which is neither signed nor transferred.
func (r *responder) lookUpInConsul(z *zone, catalog *registry.Catalog, path string, serial uint32) dnswire.Rcode {
	n := consulName{zone: z, catalog: catalog, ttl: z.ttl}
	exists, typ := n.resolve(path), r.query.Type
	if typ == dnswire.ANY {
		typ = dnswire.A
	}
	set := n.records(typ, r.reply.Room())
	if set.Len() == 0 && (typ == dnswire.A || typ == dnswire.AAAA) && !mayBeProbe(&r.query) {
		set = n.alias()
	}
	set = cmp.Or(n.canonical(), set)
	if at := slices.IndexFunc(z.fixed[path], func(fixed *dnswire.Set) bool { return fixed.Type() == typ }); at >= 0 {
		set = z.fixed[path][at]
	}
	if set.Len() > 0 {
		r.reply.Answer(set)
		return dnswire.NoError
	}
	r.reply.Deny(&z.authority, serial, min(n.ttl, z.ttl))
	if !exists {
		return dnswire.NXDomain
	}
	return dnswire.NoError
}

func (n *consulName) resolve(path string) (exists bool) {
	kind, rest, _ := strings.Cut(strings.TrimPrefix(path, n.zone.datacenter+"."), ".")
	labels := strings.Split(strings.TrimSuffix(rest, "."), ".")
	slices.Reverse(labels)
	switch {
	case rest == "":
		return slices.Contains([]string{"", "service", "node", "addr"}, kind)
	case kind == "service":
		return n.inServices(labels)
	case kind == "node":
		n.addresses, exists = n.catalog.NodeAddresses(strings.Join(labels, "."))
		return exists || len(labels) > 1 || !model.NodeAddress(labels[0]).IsValid() // it may be the end of a host's name
	case kind == "addr" && len(labels) == 1:
		octets, _ := hex.DecodeString(labels[0])
		address, isAddress := netip.AddrFromSlice(octets)
		if exists = isAddress && 2*len(octets) == len(labels[0]); exists {
			n.addresses = []netip.Addr{address}
		}
	}
	return exists
}

// inServices takes [TAG.]NAME, or _NAME._TAG of RFC 2782. Either part may have dots, so the longest name counts.
func (n *consulName) inServices(labels []string) (exists bool) {
	text := "." + strings.Join(labels, ".")
	if at := strings.LastIndex(text, "._"); at >= 0 {
		if tag := text[at+len("._"):]; tag != "tcp" && tag != "udp" {
			n.tag = tag
		}
		if at == 0 && len(labels) == 1 || at > 0 && n.inService(strings.TrimPrefix(text[1:at], "_")) {
			return true
		}
	}
	for start := range labels {
		if n.tag = strings.Join(labels[:start], "."); n.inService(strings.Join(labels[start:], ".")) {
			return true
		}
	}
	slices.Reverse(labels)
	return n.catalog.Encloses(strings.Join(labels, ".") + ".")
}

func (n *consulName) inService(name string) (exists bool) {
	step, ttl, exists := n.catalog.StepNamed(name)
	if !exists {
		step, ttl, exists = n.catalog.StepNamed(registries.Mapped(name))
	}
	if exists {
		chosen, failsOpen, elsewhere := model.Choose(step)
		n.pool, n.standby, n.elsewhere = chosen.Pool, failsOpen, elsewhere
		if ttl >= 0 {
			n.ttl = uint32(ttl)
		}
	}
	return exists
}

// members starts anywhere, so that every instance gets its turn in an answer that cannot hold all.
func (n *consulName) members(yield func(*registry.Instance) bool) {
	if n.pool == nil {
		return
	}
	for i := range n.pool.Instances(rand.IntN(max(1, n.pool.Len()))) {
		if (i.Serving || n.standby && i.Standby) && (n.tag == "" || n.catalog.IsTagged(i, n.tag)) && !yield(i) {
			return
		}
	}
}

// records stops once there are more than fit in room.
func (n *consulName) records(typ dnswire.Type, room int) *dnswire.Set {
	set := dnswire.NewSet(typ, n.ttl)
	if typ != dnswire.A && typ != dnswire.AAAA && typ != dnswire.SRV {
		return set
	}
	if typ != dnswire.SRV {
		set.AddAddresses(n.addresses...)
	}
	var members []*registry.Instance
	for i := range n.members {
		const leastSRV = 20 // bytes
		if typ == dnswire.SRV {
			members = append(members, i)
		} else {
			set.AddAddresses(i.Addresses()...)
		}
		if set.Size()+leastSRV*len(members) > room {
			break
		}
	}
	slices.SortStableFunc(members, func(a, b *registry.Instance) int { return int(a.Priority) - int(b.Priority) })
	for _, i := range members {
		addresses := i.Addresses()
		if len(addresses) == 0 {
			set.AddSRV(i.Priority, i.Weight, i.Port, nil, strings.ToLower(i.Host()))
			continue
		}
		// The target is in the same domain, which may be the only one that is forwarded here.
		set.AddSRV(i.Priority, i.Weight, i.Port, addresses[:1], hex.EncodeToString(addresses[0].AsSlice()), "addr", n.zone.datacenter, n.zone.name)
	}
	return set
}

// canonical returns the CNAME that sends clients to another zone, or nil.
func (n *consulName) canonical() *dnswire.Set {
	if n.elsewhere == "" || isWithin(n.elsewhere, n.zone.name) { // which could make a loop
		return nil
	}
	if n.tag == "" {
		return pointerTo(dnswire.CNAME, n.ttl, "", n.elsewhere)
	}
	if !model.IsLabel(n.tag) || !model.IsHostName(n.tag+"."+tagsPath+n.elsewhere) { // the other zone has no name for it
		return nil
	}
	return pointerTo(dnswire.CNAME, n.ttl, tagsPath+n.tag+".", n.elsewhere)
}

// alias is like name.alias.
func (n *consulName) alias() *dnswire.Set {
	set, host := dnswire.NewSet(dnswire.CNAME, 0), ""
	for i := range n.members {
		if !i.Bare {
			return set
		}
		host = i.Host()
	}
	if _, inDomain := n.zone.pathOf(dnswire.AppendName(nil, host)); host != "" && !inDomain { // which could make a loop
		set.AddName(nil, strings.ToLower(host))
	}
	return set
}
