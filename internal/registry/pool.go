package registry

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/wire/dnswire"
)

// Pool is the instances of one version of a service or a view. Apart from Len,
// its methods know only those that anyone may read.
type Pool struct {
	instances *btree.Map[string, *Instance]
	// endpoints counts the instances that have each "PROTOCOL.NAME.".
	endpoints *btree.Map[string, int]
	// byPriority is nil until an instance has a priority other than 0.
	byPriority *btree.Map[string, *Instance]

	serving, standby int
	// bareHosts counts the instances without an address.
	bareHosts int
	// packed holds the DNS answers made from this version and from those that answer alike.
	packed *dnswire.Cache
}

func newPool() Pool {
	return Pool{instances: btree.NewMap[string, *Instance](degree), endpoints: btree.NewMap[string, int](degree), packed: &dnswire.Cache{}}
}

func (p *Pool) fork() Pool {
	return Pool{tree.Fork(p.instances), tree.Fork(p.endpoints), tree.Fork(p.byPriority), p.serving, p.standby, p.bareHosts, p.packed}
}

// swap puts current in the place of old, under key. Either may be nil.
func (p *Pool) swap(key string, old, current *Instance) {
	if old == nil || current == nil || !current.answersLike(old) {
		p.packed = &dnswire.Cache{}
		p.count(old, -1)
		p.count(current, +1)
	}
	p.prioritize(key, old, current)
	if current == nil {
		p.instances.Delete(key)
	} else {
		p.instances.Set(key, current)
	}
}

func (p *Pool) count(i *Instance, step int) {
	if i == nil || i.closed {
		return
	}
	if i.Serving {
		p.serving += step
	} else if i.Standby {
		p.standby += step
	}
	if i.Bare {
		p.bareHosts += step
	}
	for _, endpoint := range i.Endpoints {
		key := endpoint.key
		if count, _ := p.endpoints.Get(key); count+step > 0 {
			p.endpoints.Set(key, count+step)
		} else {
			p.endpoints.Delete(key)
		}
	}
}

// Len returns the number of instances, serving or not.
func (p *Pool) Len() int { return p.instances.Len() }

// Serves reports whether any instance does.
func (p *Pool) Serves() bool { return p.serving > 0 }

// HasStandby reports whether only its checks keep some instance from serving.
func (p *Pool) HasStandby() bool { return p.standby > 0 }

// HasBareHosts reports whether any instance has only a host name.
func (p *Pool) HasBareHosts() bool { return p.bareHosts > 0 }

// Instances yields them in the order of their names, from the given position
// and round again to the one before it.
func (p *Pool) Instances(start int) iter.Seq[*Instance] {
	return func(yield func(*Instance) bool) {
		first, _, _ := p.instances.GetAt(start)
		around(p.instances, "", first, func(i *Instance) bool { return i.closed || yield(i) })
	}
}

// Serving is like Instances, for those that serve.
func (p *Pool) Serving(start int) iter.Seq[*Instance] {
	return func(yield func(*Instance) bool) {
		p.Instances(start)(func(i *Instance) bool { return !i.Serving || yield(i) })
	}
}

// HasEndpoint reports whether any instance, serving or not, has that endpoint;
// or, if name is empty, any endpoint of that protocol.
func (p *Pool) HasEndpoint(protocol, name string) bool {
	if name == "" {
		return hasPrefix(p.endpoints, protocol+".")
	}
	return hasPrefix(p.endpoints, protocol+"."+name+".")
}

// Endpoints yields the protocol and name of each endpoint that an instance has.
func (p *Pool) Endpoints() iter.Seq2[string, string] {
	return func(yield func(protocol, name string) bool) {
		p.endpoints.Scan(func(key string, _ int) bool {
			protocol, name, _ := strings.Cut(strings.TrimSuffix(key, "."), ".")
			return yield(protocol, name)
		})
	}
}

// Packed returns the place for DNS answers made from this version.
func (p *Pool) Packed() *dnswire.Cache { return p.packed }
