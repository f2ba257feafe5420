package registry

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/internal/wire/dnswire"
)

// Service is one version of a service with its instances. Do not change it.
type Service struct {
	*settings
	members
}

// settings is the part of a Service that comes from its own entry.
type settings struct {
	// Name is the DNS name without the zone, such as hbase.alice.
	Name string
	Meta []string
	// TTL is that of DNS answers in seconds, or negative for the zone's.
	TTL int
	// Protocol is "tcp" or "udp".
	Protocol string
	// GRPCConfig is a JSON list of choices, or empty.
	GRPCConfig string

	id                uint64
	key               string
	path, rfc2782Path string
	// closure is the key of the nearest closed entry, at or above this one.
	closure  string
	disabled map[string]bool
	weights  map[string]int
	checks   []string
	failOpen bool
	fallback fallback
	ranking  model.Ranking
	// leader is in lower case.
	leader string
	epoch  uint64
}

// members is the part of a Service that comes from its instances.
type members struct {
	Pool
	// tagged holds by "TAG NAME" those that anyone may read. It is nil while they and their tags are few enough to go through.
	tagged *btree.Map[string, *Instance]
	// candidates holds by rank those that could lead; nil if the service does not rank.
	candidates *btree.Map[string, *Instance]
	// editor is the copy of the index that may still change these.
	editor *editor
}

// newService takes the instances from old, if there is one.
func newService(t *tree.Tree, node *tree.Node, old *Service, by *editor) *Service {
	s := &Service{settings: readSettings(t, node)}
	if old == nil {
		s.Pool, s.editor = newPool(), by
	} else {
		s.members = old.members
		if !s.answersLike(old) || s.closure != old.closure {
			s.packed = &dnswire.Cache{}
		}
	}
	if !s.Ranks() {
		s.candidates = nil
	} else if s.candidates == nil {
		s.candidates = btree.NewMap[string, *Instance](degree)
	}
	return s
}

func readSettings(t *tree.Tree, node *tree.Node) *settings {
	read, public := model.ReadService(node.Entry, t.Services), model.Public(node.Entry)
	s := &settings{
		Name: read.Name, Meta: public.Values(model.AttrMeta).Slice(), TTL: read.TTL,
		Protocol: read.Protocol, GRPCConfig: grpcChoices(public.First(model.AttrGRPCConfig)),
		id: node.ID, key: node.DN.Key(), path: pathOf(t, node.DN), rfc2782Path: rfc2782PathOf(t, node.DN, read.Protocol),
		checks: read.Checks, failOpen: read.FailOpen, ranking: read.Ranking, leader: read.Leader, epoch: read.Epoch, weights: model.SetWeights(node.Entry),
		fallback: newFallback(read.Fallback),
	}
	for _, closed := range t.Closures(node.DN) {
		s.closure = closed.DN.Key()
	}
	if isWithheld(node) {
		s.closure = s.key
	}
	for _, name := range read.Disabled {
		if s.disabled == nil {
			s.disabled = map[string]bool{}
		}
		s.disabled[strings.ToLower(name)] = true
	}
	return s
}

// Key returns that of its DN.
func (s *Service) Key() string { return s.key }

// isPublic reports whether anyone may read the service. Nil is not.
func (s *Service) isPublic() bool { return s != nil && s.closure == "" }

func (s *Service) answersLike(other *Service) bool {
	return s.rfc2782Path == other.rfc2782Path && s.TTL == other.TTL && s.GRPCConfig == other.GRPCConfig && slices.Equal(s.Meta, other.Meta) &&
		s.failOpen == other.failOpen && s.fallback == other.fallback && s.Ranks() == other.Ranks() && s.leader == other.leader && s.epoch == other.epoch
}

// shapesInstancesLike reports whether their ranks and checks stay as they are
// under the next version, which may be nil.
func (s *Service) shapesInstancesLike(next *Service) bool {
	return next == nil || slices.Equal(s.ranking.Keys, next.ranking.Keys) && slices.Equal(s.checks, next.checks)
}

func (m *members) fork(by *editor) members {
	return members{m.Pool.fork(), tree.Fork(m.tagged), tree.Fork(m.candidates), by}
}

// swap puts current in the place of old. Either may be nil.
func (s *Service) swap(old, current *Instance) {
	s.Pool.swap(cmp.Or(old, current).Name, old, current)
	if old != nil {
		s.index(old, func(index *btree.Map[string, *Instance], key string) { index.Delete(key) })
	}
	if current != nil {
		s.index(current, func(index *btree.Map[string, *Instance], key string) { index.Set(key, current) })
		if s.tagged == nil && max(s.Len(), len(current.Tags)) > few {
			s.indexTags()
		}
	}
}

// few is how many instances, each with as many tags, need no index of those.
const few = 32

func (s *Service) indexTags() {
	s.tagged = btree.NewMap[string, *Instance](degree)
	for i := range s.Instances(0) {
		for _, tag := range i.Tags {
			s.tagged.Set(tag+" "+i.Name, i)
		}
	}
}

// index visits each key that an instance has in the service's own indexes.
func (s *Service) index(i *Instance, visit func(index *btree.Map[string, *Instance], key string)) {
	if s.tagged != nil && !i.closed {
		for _, tag := range i.Tags {
			visit(s.tagged, tag+" "+i.Name)
		}
	}
	if s.candidates != nil && i.rank != "" {
		visit(s.candidates, i.rank)
	}
}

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

// Tagged is like Instances, for those that have the lower-case tag.
func (s *Service) Tagged(tag string, start int) iter.Seq[*Instance] {
	return func(yield func(*Instance) bool) {
		if s.tagged == nil {
			s.Instances(start)(func(i *Instance) bool { return !slices.Contains(i.Tags, tag) || yield(i) })
			return
		}
		first, _, _ := s.instances.GetAt(start)
		around(s.tagged, tag+" ", first, yield)
	}
}

// HasTag reports whether any instance, serving or not, has the tag; or, if that
// is empty, any tag.
func (s *Service) HasTag(tag string) (found bool) {
	switch {
	case s.tagged == nil:
		s.instances.Scan(func(_ string, i *Instance) bool {
			found = !i.closed && (slices.Contains(i.Tags, tag) || tag == "" && len(i.Tags) > 0)
			return !found
		})
		return found
	case tag == "":
		return s.tagged.Len() > 0
	}
	return hasPrefix(s.tagged, tag+" ")
}

// Paths returns the service's own path, and that in the form of RFC 2782.
func (s *Service) Paths() (own, rfc2782 string) { return s.path, s.rfc2782Path }

// HasFallback reports whether the service has a musterFallback.
func (s *Service) HasFallback() bool { return s.fallback != fallback{} }

// Ranks reports whether the service has a musterRankBy.
func (s *Service) Ranks() bool { return s.ranking.Ranks() }

// Leader returns the leader and the musterEpoch, or nil if nobody leads.
func (s *Service) Leader() (leader *Instance, epoch uint64) { return s.Instance(s.leader), s.epoch }
