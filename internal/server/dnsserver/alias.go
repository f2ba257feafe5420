package dnsserver

import (
	"slices"
	"strings"

	"example.com/muster/internal/registry"
	"example.com/muster/internal/wire/dnswire"
)

// alias returns the CNAME that answers a query for addresses if the name's
// instances have only host names, or else nil.
//
// The name has other records too, which RFC 1034 section 3.6.2 does not foresee.
// So the CNAME is in no transfer, and has no TTL: a cache would follow it for any type.
func (n *name) alias(q *dnswire.Query, typ dnswire.Type) *dnswire.Set {
	if typ != dnswire.A && typ != dnswire.AAAA || mayBeProbe(q) || !slices.Contains(n.types, typ) {
		return nil
	}
	host := n.aliasTarget()
	if host == "" {
		return nil
	}
	set := dnswire.NewSet(dnswire.CNAME, 0)
	set.AddName(nil, strings.ToLower(host))
	return set
}

// mayBeProbe reports whether a query for A may stand for one of another type. unbound
// sends those when it iterates (RFC 9156), and would follow a CNAME and never see
// the SRV set. BIND asks for the type that it wants, and unlike unbound sends a cookie.
func mayBeProbe(q *dnswire.Query) bool { return !q.WantsRecursion() && q.Cookie == nil }

func (n *name) aliasTarget() string {
	if n.instance != nil {
		return n.hostOf(n.instance)
	}
	if n.pool == nil || !n.pool.HasBareHosts() || !n.pool.Serves() && !n.standby || n.hasAddresses() {
		return ""
	}
	for instance := range n.ranked(n.anyStart()) {
		if !n.includes(instance) {
			continue
		}
		if host := n.hostOf(instance); host != "" {
			return host
		}
	}
	return ""
}

func (n *name) hasAddresses() bool {
	return n.records(dnswire.A, 0) != nil || n.records(dnswire.AAAA, 0) != nil
}

// hostOf returns the host name of an instance without addresses. One within the
// zone counts only if it has addresses itself, so aliases make no loop.
func (n *name) hostOf(instance *registry.Instance) string {
	if !instance.Bare || instance.Host() == "" {
		return ""
	}
	if path, inZone := n.zone.pathOf(dnswire.AppendName(nil, instance.Host())); inZone {
		target, _ := n.zone.resolve(n.catalog, path)
		if !target.hasAddresses() {
			return ""
		}
	}
	return instance.Host()
}
