package registry

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/schema"
)

// attributes reads an entry or a draft.
type attributes interface{ First(name string) string }

// standing is an instance's derived attributes.
type standing struct {
	reason     model.Reason
	health     model.Health
	generation string
	// weight is empty unless an operator has set one.
	weight string
}

func storedStanding(entry attributes) standing {
	return standing{model.ParseReason(entry.First(model.AttrReason)), model.Health(entry.First(model.AttrHealth)), entry.First(model.AttrGeneration), setWeightOf(entry)}
}

func (s *standing) setHealth(health model.Health, cause string) {
	s.health, s.reason.Health, s.reason.Cause = health, health, cause
	if health == model.Passing || health == model.Warning {
		s.reason.Health = ""
	}
}

// values returns each attribute's name and value, which is empty if there is none.
func (s standing) values() [4][2]string {
	reason, serving := s.reason.String(), "FALSE"
	if reason == "" {
		serving = "TRUE"
	}
	return [...][2]string{{model.AttrServing, serving}, {model.AttrReason, reason}, {model.AttrHealth, string(s.health)}, {model.AttrGeneration, s.generation}}
}

func (s standing) isStoredIn(node *tree.Node) bool {
	values := s.values()
	return s.weight == setWeightOf(node) && !slices.ContainsFunc(values[:], func(pair [2]string) bool { return node.First(pair[0]) != pair[1] })
}

func (s standing) write(draft *schema.Draft) {
	for _, pair := range s.values() {
		setOrRemove(draft, pair[0], pair[1])
	}
	setWeight(draft, s.weight)
}

func setOrRemove(draft *schema.Draft, attribute, value string) {
	if value == "" {
		draft.Set(attribute)
	} else {
		draft.Set(attribute, value)
	}
}

// assessment is what an instance's standing follows from.
type assessment struct {
	owner *Service
	needs []need
	name  string
	place model.Place
	// hosts is model.HostsOf, if any host is disabled.
	hosts []string
	entry attributes
	// original is the entry before the command; nil if it is new.
	original *tree.Node
	// probed holds the verdict of its checks, if there is one that still counts.
	probed standing
	// replaced holds the needs whose provider on this host has gone or restarted.
	replaced []string
	// damp, if set, returns the hold that a need is to have. Otherwise each keeps its own.
	damp func(verdict) time.Duration
}

func (c *catalogIndex) assess(a assessment) (s standing) {
	s.reason.Disabled, s.reason.Fault = a.owner.disabled[a.name], a.entry.First(model.AttrFault)
	s.reason.HostDisabled = slices.ContainsFunc(a.hosts, func(host string) bool { return c.disabledHosts[host] })
	if weight, isSet := a.owner.weights[a.name]; isSet {
		s.weight = strconv.Itoa(weight)
	}
	if status := strings.ToLower(a.entry.First(model.AttrStatus)); status != "up" {
		s.reason.Status = status
	}
	if len(a.owner.checks) > 0 || a.entry.First(model.AttrCheck) != "" {
		s.setHealth(cmp.Or(a.probed.health, model.Pending), a.probed.reason.Cause)
	}
	var was standing
	if a.original != nil {
		was = storedStanding(a.original)
	} else if len(a.needs) > 0 {
		was.generation = "0"
	}
	restarts := false
	for _, n := range a.needs {
		_, wasUnmet := slices.BinarySearch(was.reason.Unmet, n.text)
		met, hold := c.isMet(n, a.place), was.reason.HoldOn(n.text)
		if a.damp != nil {
			hold = a.damp(verdict{need: n.text, met: met, lost: !met && !wasUnmet && a.original != nil, hold: hold})
		}
		if hold > 0 {
			s.reason.Holds = append(s.reason.Holds, model.Hold{Requirement: n.text, Length: hold})
		}
		if !met || hold > 0 {
			s.reason.Unmet = append(s.reason.Unmet, n.text)
		} else if wasUnmet || slices.Contains(a.replaced, n.text) {
			restarts = a.original != nil
		}
	}
	s.generation = was.generation
	if restarts {
		s.generation = strconv.Itoa(atoi(was.generation) + 1)
	}
	return s
}

// Derive spares Propagate from writing most changed entries a second time, and
// carries over what a replaced entry knew.
func (rules) Derive(t *tree.Tree, before *tree.Node, draft *schema.Draft) {
	c := catalogOf(t)
	switch kindOf(t, draft.DN, draft.First("structuralObjectClass")) {
	case service:
		if before != nil {
			setOrRemove(draft, model.AttrLeader, before.First(model.AttrLeader))
			setOrRemove(draft, model.AttrEpoch, before.First(model.AttrEpoch))
		}
	case instance:
		a := assessment{owner: c.serviceOver(t, draft.DN), name: nameOf(draft.DN), entry: draft, original: before}
		a.needs = c.needsOf(a.owner)
		if slices.ContainsFunc(a.needs, func(n need) bool { return n.SameHost }) {
			a.place = model.ReadRegistration(draft.Entry()).Place()
		}
		if len(c.disabledHosts) > 0 {
			a.hosts = model.HostsOf(draft.Entry())
		}
		if before != nil && before.Has(model.AttrHealth) && c.isCheckedAlike(before, draft) {
			a.probed = storedStanding(before)
		}
		c.assess(a).write(draft)
	default:
	}
}

// isCheckedAlike reports whether the verdict on before holds for the draft.
func (c *catalogIndex) isCheckedAlike(before *tree.Node, draft *schema.Draft) bool {
	// The old service is gone if the instance moves along with it.
	if old := c.serviceAt(before.DN.Parent()); old != nil && !sameSet(old.checks, c.serviceAt(draft.DN.Parent()).checks) {
		return false
	}
	same := func(attribute string) bool { return sameSet(before.Values(attribute).Slice(), draft.Values(attribute)) }
	return same(model.AttrPort) && same(model.AttrCheck) && same("ipHostNumber") && (before.Has("ipHostNumber") || same("host"))
}

func sameSet(a, b []string) bool {
	return slices.Equal(a, b) || slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
