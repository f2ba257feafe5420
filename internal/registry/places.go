package registry

import (
	"encoding/binary"
	"iter"
	"strings"

	"github.com/tidwall/btree"

	"example.com/muster/internal/model"
)

// placeIndex finds instances by where they run: under a place's prefix, their
// service's ID and their name. It is nil until a requirement has scope=host.
type placeIndex = btree.Map[string, *Instance]

// The kinds of prefixes. Addresses count only if one of two instances has no
// host, so those of the two sorts are kept apart.
const (
	byHost         = "h"
	byBareAddress  = "a"
	byNamedAddress = "n"
)

func hostPrefix(host string) string {
	return byHost + strings.ToLower(strings.TrimSuffix(host, ".")) + " "
}

func (s *Service) placeKey() string { return string(binary.BigEndian.AppendUint64(nil, s.id)) }

func placeKeys(owner *Service, i *Instance) (keys []string) {
	sort, own := byBareAddress, owner.placeKey()+i.Name
	if host := i.Host(); host != "" {
		sort, keys = byNamedAddress, append(keys, hostPrefix(host)+own)
	}
	for _, address := range i.Addresses() {
		keys = append(keys, sort+address.String()+" "+own)
	}
	return keys
}

// placePrefixes returns the starts of the keys of all that is on the same host.
func placePrefixes(place model.Place) (prefixes []string) {
	if place.Host != "" {
		prefixes = append(prefixes, hostPrefix(place.Host))
	}
	for _, address := range place.Addresses {
		prefixes = append(prefixes, byBareAddress+address.String()+" ")
		if place.Host == "" {
			prefixes = append(prefixes, byNamedAddress+address.String()+" ")
		}
	}
	return prefixes
}

func (c *catalogIndex) indexPlaces() {
	c.places = btree.NewMap[string, *Instance](degree)
	for s := range c.services.within("") {
		for i := range withPrefix(s.instances, "") {
			c.updatePlaces(s, nil, i)
		}
	}
}

func (c *catalogIndex) updatePlaces(owner *Service, old, current *Instance) {
	if c.places != nil && old != nil {
		for _, key := range placeKeys(owner, old) {
			c.places.Delete(key)
		}
	}
	if c.places != nil && current != nil {
		for _, key := range placeKeys(owner, current) {
			c.places.Set(key, current)
		}
	}
}

// neighbours yields once each instance of a service that is on the place's host.
func (c *catalogIndex) neighbours(s *Service, place model.Place) iter.Seq[*Instance] {
	return func(yield func(*Instance) bool) {
		seen := map[uint64]bool{}
		for _, prefix := range placePrefixes(place) {
			for i := range withPrefix(c.places, prefix+s.placeKey()) {
				if !seen[i.node.ID] && !yield(i) {
					return
				}
				seen[i.node.ID] = true
			}
		}
	}
}

// residents yields the IDs of the services that have an instance under a prefix.
func (c *catalogIndex) residents(prefix string) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for next, more := uint64(0), true; more; next++ {
			more = false
			c.places.Ascend(string(binary.BigEndian.AppendUint64([]byte(prefix), next)), func(key string, _ *Instance) bool {
				if rest, found := strings.CutPrefix(key, prefix); found {
					next, more = binary.BigEndian.Uint64([]byte(rest[:8])), true
				}
				return false
			})
			more = more && yield(next)
		}
	}
}
