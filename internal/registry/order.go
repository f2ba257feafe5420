package registry

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"example.com/muster/internal/db/tree"
	"example.com/muster/result"
)

// dependents yields the services that require provider, if only as advice.
func (c *catalogIndex) dependents(provider *Service) iter.Seq[*Service] {
	return func(yield func(*Service) bool) {
		for r := range c.requirements.covering(provider.Name) {
			namesItself := r.carrier == provider.key && r.asService == provider.key
			for dependent := range c.services.within(r.carrier) {
				if (namesItself || r.joins(dependent, provider)) && !yield(dependent) {
					return
				}
			}
		}
	}
}

// startOrder returns the keys of the services with an agenda and of all that
// wait for them, providers first. So no instance is written twice, or for a
// state that does not last. It also returns a cycle through a suspect.
func (p *propagation) startOrder() (order []string, cycle *tree.Cycle) {
	const finished = -1
	var (
		path  []*Service
		depth = map[string]int{} // on the path, counted from 1
		visit func(*Service)
	)
	visit = func(s *Service) {
		if at := depth[s.key]; at != 0 {
			if at != finished && cycle == nil {
				cycle = p.refuse(path[at-1:])
			}
			return
		}
		path = append(path, s)
		depth[s.key] = len(path)
		for dependent := range p.catalog.dependents(s) {
			visit(dependent)
		}
		path, depth[s.key], order = path[:len(path)-1], finished, append(order, s.key)
	}
	for _, key := range slices.Sorted(maps.Keys(p.agendas)) {
		visit(p.catalog.serviceByKey(key))
	}
	slices.Reverse(order)
	return order, cycle
}

// refuse names a ring of services, each required by the next. It returns nil
// for one that the command did not make.
func (p *propagation) refuse(ring []*Service) *tree.Cycle {
	first := slices.IndexFunc(ring, func(s *Service) bool { return p.suspects[s.key] })
	if first < 0 {
		return nil
	}
	suspect, names := ring[first], make([]string, len(ring)+1)
	for step := range names {
		s := ring[(first+len(ring)-step)%len(ring)]
		names[step] = s.Name
		if !strings.HasPrefix(suspect.key, s.closure) {
			names[step] = "(a closed service)"
		}
	}
	err := result.Errorf(result.ConstraintViolation, "musterRequires: this would make the cycle %.2000s", strings.Join(names, " -> "))
	return &tree.Cycle{DN: p.tree.ByID(suspect.id).DN, Err: err}
}
