package registry

import (
	"iter"
	"net/netip"
	"slices"

	"github.com/tidwall/btree"

	"example.com/muster/internal/wire/dnswire"
)

// addresses finds the instances that anyone may read by their addresses, as
// far as those are in the reverse zones.
type addresses struct {
	zones []netip.Prefix
	// holders is by an address's path, a space and the instance's full name.
	holders *btree.Map[string, *Instance]
}

func (a addresses) keys(i *Instance) (keys []string) {
	if i == nil || len(a.zones) == 0 {
		return nil
	}
	for _, address := range i.Addresses() {
		if slices.ContainsFunc(a.zones, func(zone netip.Prefix) bool { return zone.Contains(address) }) {
			keys = append(keys, dnswire.ReversePath(address, address.BitLen())+" "+memberKey(i))
		}
	}
	return keys
}

func (a addresses) update(old, current *Instance) {
	for _, key := range a.keys(old) {
		a.holders.Delete(key)
	}
	for _, key := range a.keys(current) {
		a.holders.Set(key, current)
	}
}

// Holders yields the instances with the address whose name has that path below
// "arpa", such as "in-addr.192.0.2.1.". It also reports whether there are any
// at or below the path.
func (c *Catalog) Holders(path string) (holders iter.Seq[*Instance], exists bool) {
	return withPrefix(c.addresses.holders, path+" "), hasPrefix(c.addresses.holders, path)
}
