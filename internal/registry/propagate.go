package registry

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
)

// propagation carries one command's changes to the entries that depend on
// them. Its work is that of the instances whose standing may have changed.
// Its maps of services are by key.
type propagation struct {
	tree    *tree.Tree
	catalog *catalogIndex
	writer  tree.Deriver
	// originals holds the changed entries by ID, as they were before the command.
	originals map[uint64]*tree.Node
	// shifts have yet to reach the dependents, and agendas to be worked off.
	shifts  map[string]*shift
	agendas map[string]*agenda
	// replaced holds by ID the needs whose provider on an instance's host has gone.
	replaced map[uint64][]string
	// touched services may need a new leader.
	touched map[string]bool
	// suspects are the services that a new cycle would pass through.
	suspects map[string]bool

	now time.Time
	// failed holds the needs that the command itself took a provider from. Only those
	// are damped, so that the waits along a chain of requirements do not add up.
	failed map[string]bool
	// flaps holds by ID the histories that are to replace the catalog's.
	flaps map[uint64][]flap
	// released holds by ID the needs whose holds end.
	released map[uint64][]string
}

// shift is how a service has changed as a provider.
type shift struct {
	name string
	// reshaped is set if the service itself came, went, or was closed or opened.
	reshaped bool
	// gained is by how many more instances serve.
	gained int
	// failed is set if the command itself made one stop.
	failed bool
	// hosts holds the placePrefixes of where anything changed, with true where
	// an instance ceased to serve or restarted.
	hosts map[string]bool
}

func (sh *shift) reach(place model.Place, departed bool) {
	for _, prefix := range placePrefixes(place) {
		sh.hosts[prefix] = sh.hosts[prefix] || departed
	}
}

// agenda is the instances of a service that must be assessed again.
type agenda struct {
	all   bool
	names map[string]bool
	// reprobe drops the verdicts of their checks.
	reprobe bool
}

// maxRounds bounds the work on a cycle, which a replica cannot refuse. Without
// one, the first round settles everything.
const maxRounds = 8

func newPropagation(t *tree.Tree, writer tree.Deriver, changes int) *propagation {
	return &propagation{tree: t, catalog: catalogOf(t), writer: writer, originals: make(map[uint64]*tree.Node, changes), now: time.Now()}
}

// set makes a map when it is first needed. Most commands need none of a propagation's.
func set[K string | uint64, V any](in *map[K]V, key K, value V) {
	if *in == nil {
		*in = map[K]V{}
	}
	(*in)[key] = value
}

func (rules) Propagate(t *tree.Tree, changes []tree.Change, writer tree.Deriver) *tree.Cycle {
	p := newPropagation(t, writer, len(changes))
	for _, change := range changes {
		p.note(change)
	}
	return cmp.Or(p.settle(), inheritanceCycle(t, changes))
}

// settle works off the shifts and agendas, and all that follows from them.
func (p *propagation) settle() (cycle *tree.Cycle) {
	p.wakeDependents()
	for round := 0; round < maxRounds && len(p.agendas) > 0; round++ {
		order, found := p.startOrder()
		if cycle == nil {
			cycle = found
		}
		for _, key := range order {
			p.workOff(key)
			p.wakeDependents()
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.touched)) {
		if s := p.catalog.serviceByKey(key); s != nil {
			p.elect(s)
		}
	}
	if cycle == nil {
		p.keepFlaps()
	}
	return cycle
}

func (p *propagation) original(node *tree.Node) *tree.Node {
	if original, changed := p.originals[node.ID]; changed {
		return original
	}
	return node
}

func (p *propagation) agendaOf(key string) *agenda {
	if p.agendas[key] == nil {
		set(&p.agendas, key, &agenda{names: map[string]bool{}})
	}
	return p.agendas[key]
}

// wakeDependents puts on the agendas the instances that the shifts concern.
func (p *propagation) wakeDependents() {
	if len(p.shifts) == 0 {
		return
	}
	shifts := p.shifts
	p.shifts = nil
	for key, sh := range shifts {
		provider, sameHost := p.catalog.serviceByKey(key), false
		for r := range p.catalog.requirements.covering(sh.name) {
			if r.Advisory {
				continue
			}
			if sh.failed {
				set(&p.failed, r.text, true)
			}
			sameHost = sameHost || r.SameHost
			if provider == nil || sh.reshaped || !r.SameHost && (provider.serving >= r.Min) != (provider.serving-sh.gained >= r.Min) {
				for dependent := range p.catalog.services.within(r.carrier) {
					if dependent.key != key {
						p.agendaOf(dependent.key).all = true
					}
				}
			}
		}
		if sameHost && provider != nil {
			p.wakeNeighbours(provider, sh)
		}
	}
}

// wakeNeighbours looks at the services on the shift's hosts, however many
// others require the provider elsewhere.
func (p *propagation) wakeNeighbours(provider *Service, sh *shift) {
	for prefix, departed := range sh.hosts {
		for id := range p.catalog.residents(prefix) {
			dependent := p.catalog.serviceAt(p.tree.ByID(id).DN)
			for _, r := range p.catalog.requirements.of(dependent) {
				if !r.SameHost || r.Advisory || !r.Covers(provider.Name) || !r.joins(dependent, provider) {
					continue
				}
				for i := range withPrefix(p.catalog.places, prefix+dependent.placeKey()) {
					p.agendaOf(dependent.key).names[i.Name] = true
					if departed {
						set(&p.replaced, i.node.ID, append(p.replaced[i.node.ID], r.text))
					}
				}
			}
		}
	}
}

// workOff assesses the instances on a service's agenda, if it has one.
func (p *propagation) workOff(key string) {
	todo, s := p.agendas[key], p.catalog.serviceByKey(key)
	delete(p.agendas, key)
	if todo == nil {
		return
	}
	names, needs := slices.Sorted(maps.Keys(todo.names)), p.catalog.needsOf(s)
	if todo.all {
		names = s.instances.Keys()
	}
	for _, name := range names {
		i := s.anyInstance(name)
		if i == nil {
			continue
		}
		node := p.tree.ByID(i.node.ID)
		if current, isStored := p.reassess(s, needs, node, todo.reprobe); !isStored {
			draft := p.tree.Schema.Edit(node.Entry)
			current.write(draft)
			p.originals[node.ID] = p.original(node)
			p.noteProvider(node, p.writer.Rewrite(node, draft), false)
		}
	}
}

// reassess also reports whether the entry can stay as it is.
func (p *propagation) reassess(s *Service, needs []need, node *tree.Node, reprobe bool) (standing, bool) {
	if !p.writer.Derives(node.DN) {
		return standing{}, true
	}
	a := assessment{owner: s, needs: needs, name: nameOf(node.DN), entry: node, original: p.original(node), replaced: p.replaced[node.ID]}
	if len(needs) > 0 {
		a.place = s.anyInstance(a.name).place()
	}
	if len(p.catalog.disabledHosts) > 0 {
		a.hosts = model.HostsOf(node.Entry)
	}
	if !reprobe {
		a.probed = storedStanding(node)
	}
	delete(p.flaps, node.ID) // only the last assessment counts
	a.damp = func(v verdict) time.Duration { return p.damp(node.ID, v) }
	current := p.catalog.assess(a)
	return current, current.isStoredIn(node)
}
