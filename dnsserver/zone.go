package dnsserver

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"time"

	"example.com/muster/directory"
	"example.com/muster/internal/dnswire"
	"example.com/muster/registry"
)

// zone is the part of the answers that does not come from entries.
type zone struct {
	name      string
	ttl       uint32
	authority dnswire.Authority
	// fixed holds the zone's own names by path, with their ancestors.
	fixed map[string]map[dnswire.Type]*dnswire.Set
}

func (c Config) check() error {
	switch {
	case !registry.IsHostName(c.Zone):
		return fmt.Errorf("--zone: %q is not a DNS name", c.Zone)
	case strings.Contains(c.Node, ".") || !registry.IsHostName(c.Node):
		return fmt.Errorf("--node: %q is not a DNS label", c.Node)
	case !registry.IsHostName(c.Node+".ns."+c.Zone) || !registry.IsHostName("_services._dns-sd._udp."+c.Zone):
		return fmt.Errorf("--zone: %q is too long to hold the server's own names", c.Zone)
	case c.TTL < 0 || c.TTL%time.Second != 0 || c.TTL > math.MaxInt32*time.Second:
		return fmt.Errorf("--dns-ttl: %s is not a whole number of seconds from 0 up", c.TTL)
	case c.UDPSize < 512 || c.UDPSize > maxUDPSize:
		return errors.New("--dns-udp-size must be from 512 to 65000")
	}
	for _, name := range c.Secondaries {
		if !registry.IsHostName(name) {
			return fmt.Errorf("--ns: %q is not a DNS name", name)
		}
	}
	return nil
}

const maxUDPSize = 65000

func newZone(c Config) (*zone, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	z := &zone{name: strings.ToLower(c.Zone), ttl: uint32(c.TTL / time.Second), fixed: map[string]map[dnswire.Type]*dnswire.Set{}}
	node, addresses := strings.ToLower(c.Node), []netip.Addr{c.Address}
	z.authority = dnswire.Authority{
		Zone: dnswire.AppendName(nil, z.name), Server: dnswire.AppendName(nil, node, "ns", z.name),
		Mailbox: dnswire.AppendName(nil, "hostmaster", z.name),
		// A secondary that misses a notification is soon current again, and
		// outlasts an outage of a week.
		Refresh: 60, Retry: 10, Expire: 7 * 24 * 3600, Minimum: z.ttl,
	}
	servers := z.fix("", dnswire.NS)
	servers.AddNS(addresses, node, "ns", z.name)
	for _, name := range c.Secondaries {
		servers.AddNS(nil, strings.ToLower(name))
	}
	for _, path := range []string{"ns.", "ns." + node + "."} {
		z.fix(path, dnswire.A).AddAddresses(addresses...)
		z.fix(path, dnswire.AAAA).AddAddresses(addresses...)
	}
	if c.LDAPPort != 0 {
		z.fixed["_tcp."] = nil
		z.fix("_tcp._ldap.", dnswire.SRV).AddSRV(0, 100, c.LDAPPort, addresses, node, "ns", z.name)
	}
	return z, nil
}

func (z *zone) fix(path string, typ dnswire.Type) *dnswire.Set {
	if z.fixed[path] == nil {
		z.fixed[path] = map[dnswire.Type]*dnswire.Set{}
	}
	z.fixed[path][typ] = dnswire.NewSet(typ, z.ttl)
	return z.fixed[path][typ]
}

// pathOf returns a name's path in the sense of registry.Catalog, if the name
// is in the zone.
func (z *zone) pathOf(name []byte) (path string, inZone bool) {
	var buf [256]byte
	size, at := len(name)-len(z.authority.Zone), 0
	for at < size {
		length := int(name[at])
		start := size - at - length - 1
		if start < 0 {
			return "", false
		}
		for i, c := range name[at+1 : at+1+length] {
			if buf[start+i] = lower(c); c == '.' {
				buf[start+i] = 0 // a dot inside a label must not pass for two labels
			}
		}
		buf[start+length] = '.'
		at += length + 1
	}
	if at != size {
		return "", false
	}
	for i, c := range z.authority.Zone {
		if lower(name[at+i]) != c {
			return "", false
		}
	}
	return string(buf[:size]), true
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c | 0x20
	}
	return c
}

// anyOrder is where a query for ANY looks for the one set that it gets (RFC 8482).
var anyOrder = []dnswire.Type{dnswire.A, dnswire.AAAA, dnswire.SRV, dnswire.TXT}

func (z *zone) answer(snapshot *directory.Snapshot, query *dnswire.Query, reply *dnswire.Reply) dnswire.Rcode {
	path, inZone := z.pathOf(query.Name)
	switch {
	case !inZone || query.Type == dnswire.AXFR || query.Type == dnswire.IXFR:
		return dnswire.Refused
	case snapshot == nil: // "nothing there" would be cached
		return dnswire.ServFail
	case path == "" && (query.Type == dnswire.SOA || query.Type == dnswire.ANY):
		reply.AnswerSOA(&z.authority, snapshot.Serial(), z.ttl)
		return dnswire.NoError
	}
	n, exists := z.resolve(registry.CatalogOf(snapshot), path)
	types := []dnswire.Type{query.Type}
	if query.Type == dnswire.ANY {
		types = anyOrder
	}
	for _, typ := range types {
		if set := n.records(typ, reply.Room()); set != nil && set.Len() > 0 {
			reply.Answer(set)
			return dnswire.NoError
		}
	}
	reply.Deny(&z.authority, snapshot.Serial(), min(n.ttl, z.ttl))
	if !exists {
		return dnswire.NXDomain
	}
	return dnswire.NoError
}
