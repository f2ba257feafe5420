package syncrepl

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/muster/directory"
	"example.com/muster/schema"
)

// nameOf returns an entry's name as it was last heard of.
func (s *stream) nameOf(uuid string) (name schema.DN, known bool) {
	if entry := s.pending.Entries[uuid]; entry != nil {
		name, _ = s.schema.ParseDN(entry.DN) // the replica reports a name that it cannot read
		return name, true
	}
	return s.replica.NameOf(uuid)
}

func (s *stream) isNamed(entry *directory.ReplicaEntry, name schema.DN) bool {
	dn, _ := s.schema.ParseDN(entry.DN)
	return dn.Equal(name)
}

// fetchMovedIn adds to pending what lies below its new entries: of a subtree
// that is moved into the base, slapd sends only the root.
func (s *stream) fetchMovedIn() error {
	roots := map[string]string{} // UUIDs by key
	for uuid, entry := range s.pending.Entries {
		if entry == nil || firstValue(entry, "hasSubordinates") == "FALSE" {
			continue
		}
		if _, stored := s.replica.NameOf(uuid); !stored {
			if dn, err := s.schema.ParseDN(entry.DN); err == nil && dn.Within(s.replica.Base()) {
				roots[dn.Key()] = uuid
			}
		}
	}
	fetched := ""
	for _, key := range slices.Sorted(maps.Keys(roots)) {
		if fetched != "" && strings.HasPrefix(key, fetched) {
			continue
		}
		if err := s.fetchBelow(roots[key]); err != nil {
			return err
		}
		fetched = key
	}
	return nil
}

// fetchBelow sees a later state than the stream has reached. That does no harm
// while the names in the two agree.
func (s *stream) fetchBelow(root string) error {
	base := s.pending.Entries[root].DN
	entries, refusal, err := s.conn.search(subtreeRequest(base, ""))
	if err != nil {
		return err
	}
	agrees, found := refusal == nil, false
	for _, entry := range entries {
		uuid := strings.ToLower(firstValue(entry, "entryUUID"))
		found = found || uuid == root
		if name, known := s.nameOf(uuid); known || uuid == "" {
			agrees = agrees && s.isNamed(entry, name)
		} else {
			s.pending.Entries[uuid] = entry
		}
	}
	if !agrees || !found {
		return fmt.Errorf("%w: the subtree %s has changed again, or cannot be read", errCompare, base)
	}
	return nil
}
