package registry

import (
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"example.com/muster/internal/dnswire"
	"example.com/muster/internal/tree"
)

// Service is one version of a service with its instances. Do not change it.
type Service struct {
	settings
	instances *btree.Map[string, *Instance]
	// endpoints counts the instances that have each "PROTOCOL.NAME".
	endpoints *btree.Map[string, int]
	// packed holds the DNS answers made from this version, and goes with it.
	packed dnswire.Cache
}

// settings is the part of a Service that comes from its own entry.
type settings struct {
	// Name is the DNS name without the zone, such as hbase.alice.
	Name string
	Meta []string
	// TTL is that of DNS answers in seconds, or negative for the zone's.
	TTL int

	id                uint64
	key               string
	path, rfc2782Path string
	public            bool
	disabled          map[string]bool
}

// newService takes the instances from old, if there is one.
func newService(t *tree.Tree, node *tree.Node, old *Service) *Service {
	s := &Service{settings: settings{
		Meta: node.Values("musterMeta").Slice(), TTL: -1,
		id: node.ID, key: node.DN.Key(), path: pathOf(t, node.DN), public: !t.IsClosed(node.DN),
	}}
	labels := strings.Split(strings.TrimSuffix(s.path, "."), ".")
	slices.Reverse(labels)
	s.Name = strings.Join(labels, ".")
	s.rfc2782Path = pathOf(t, node.DN.Parent()) + "_" + strings.ToLower(node.First("musterProtocol")) + "._" + labels[0] + "."
	if node.Has("musterDnsTtl") {
		s.TTL = atoi(node.First("musterDnsTtl"))
	}
	for name := range node.Values("musterDisabled").All() {
		if s.disabled == nil {
			s.disabled = map[string]bool{}
		}
		s.disabled[strings.ToLower(name)] = true
	}
	if old != nil {
		s.instances, s.endpoints = old.instances, old.endpoints
	} else {
		s.instances, s.endpoints = btree.NewMap[string, *Instance](degree), btree.NewMap[string, int](degree)
	}
	return s
}

func (s *Service) answersLike(other *Service) bool {
	return s.rfc2782Path == other.rfc2782Path && s.TTL == other.TTL && slices.Equal(s.Meta, other.Meta)
}

// with returns the next version, in which current takes the place of old.
// Either may be nil.
func (s *Service) with(old, current *Instance) *Service {
	next := &Service{settings: s.settings, instances: s.instances.Copy(), endpoints: s.endpoints.Copy()}
	if old != nil {
		next.instances.Delete(old.Name)
		next.countEndpoints(old, -1)
	}
	if current != nil {
		next.instances.Set(current.Name, current)
		next.countEndpoints(current, +1)
	}
	return next
}

func (s *Service) countEndpoints(i *Instance, step int) {
	if i.closed {
		return
	}
	for _, endpoint := range i.Endpoints {
		key := endpoint.Protocol + "." + endpoint.Name
		if count, _ := s.endpoints.Get(key); count+step > 0 {
			s.endpoints.Set(key, count+step)
		} else {
			s.endpoints.Delete(key)
		}
	}
}

// Len returns the number of instances, serving or not.
func (s *Service) Len() int { return s.instances.Len() }

// Instance returns the instance with that lower-case name, or nil. Like Serving
// and HasEndpoint, it knows only the instances that anyone may read.
func (s *Service) Instance(name string) *Instance {
	if found := s.anyInstance(name); found != nil && !found.closed {
		return found
	}
	return nil
}

func (s *Service) anyInstance(name string) *Instance {
	found, _ := s.instances.Get(name)
	return found
}

// Serving yields the serving instances in the order of their names, from the
// given position among all instances and round again to the one before it.
func (s *Service) Serving(start int) iter.Seq[*Instance] {
	return func(yield func(*Instance) bool) {
		first, _, _ := s.instances.GetAt(start)
		more := true
		visit := func(_ string, i *Instance) bool {
			more = !i.Serving || i.closed || yield(i)
			return more
		}
		if s.instances.Ascend(first, visit); more {
			s.instances.Scan(func(name string, i *Instance) bool { return name < first && visit(name, i) })
		}
	}
}

// HasEndpoint reports whether any instance, serving or not, has that endpoint;
// or, if name is empty, any endpoint of that protocol.
func (s *Service) HasEndpoint(protocol, name string) (found bool) {
	wanted := protocol + "." + name
	s.endpoints.Ascend(wanted, func(key string, _ int) bool {
		found = key == wanted || name == "" && strings.HasPrefix(key, wanted)
		return false
	})
	return found
}

// Packed returns the place for DNS answers made from this version.
func (s *Service) Packed() *dnswire.Cache { return &s.packed }
