package registry

import (
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/schema"
)

// requirement is a value of musterRequires, with the keys of the entries that it joins.
type requirement struct {
	model.Requirement
	text    string
	carrier string
	// The target has one of these two keys, which are equally long.
	asService, asNamespace string
}

func newRequirement(t *tree.Tree, carrier schema.DN, value string) requirement {
	parsed, _ := model.ParseRequirement(value) // it was checked when it was written
	keyOf := func(dnOf func(name, services string) string) string {
		dn, err := t.Schema.ParseDN(dnOf(parsed.Target, t.Services.String()))
		if err != nil { // it is too long for any entry to have
			return t.Services.Key() + parsed.Target + ","
		}
		return dn.Key()
	}
	return requirement{parsed, parsed.String(), carrier.Key(), keyOf(model.ServiceDN), keyOf(model.NamespaceDN)}
}

// joins reports whether a service that carries r waits for one that r covers.
// A namespace does not stand for what is closed to the dependent's readers, as
// the dependent's state would give that away.
func (r requirement) joins(dependent, provider *Service) bool {
	return dependent.key != provider.key &&
		(len(provider.closure) <= len(r.asService) || strings.HasPrefix(dependent.key, provider.closure))
}

// requirements finds them from either end.
type requirements struct {
	byCarrier, byTarget *btree.Map[string, requirement]
}

func newRequirements() requirements {
	return requirements{btree.NewMap[string, requirement](degree), btree.NewMap[string, requirement](degree)}
}

func (all requirements) clone() requirements {
	return requirements{tree.Fork(all.byCarrier), tree.Fork(all.byTarget)}
}

func (r requirement) carrierKey() string { return r.carrier + " " + r.text }
func (r requirement) targetKey() string  { return r.Target + " " + r.carrierKey() }

// updateRequirements takes a service or a namespace; nil if it is gone.
func (c *catalogIndex) updateRequirements(t *tree.Tree, dn schema.DN, node *tree.Node) {
	all := c.requirements
	for _, r := range slices.Collect(withPrefix(all.byCarrier, dn.Key()+" ")) {
		all.byCarrier.Delete(r.carrierKey())
		all.byTarget.Delete(r.targetKey())
	}
	if node == nil {
		return
	}
	for value := range node.Values(model.AttrRequires).All() {
		r := newRequirement(t, dn, value)
		all.byCarrier.Set(r.carrierKey(), r)
		all.byTarget.Set(r.targetKey(), r)
		if r.SameHost && c.places == nil {
			c.indexPlaces()
		}
	}
}

// of returns the requirements of a service and of the namespaces around it,
// in the order of their texts and each once.
func (all requirements) of(s *Service) (found []requirement) {
	for end := 0; all.byCarrier.Len() > 0 && end < len(s.key); end++ {
		if s.key[end] == ',' {
			found = slices.AppendSeq(found, withPrefix(all.byCarrier, s.key[:end+1]+" "))
		}
	}
	slices.SortFunc(found, func(a, b requirement) int { return strings.Compare(a.text, b.text) })
	return slices.CompactFunc(found, func(a, b requirement) bool { return a.text == b.text })
}

// covering yields the requirements whose target is the named service or encloses it.
func (all requirements) covering(name string) iter.Seq[requirement] {
	return func(yield func(requirement) bool) {
		for ; name != "" && all.byTarget.Len() > 0; _, name, _ = strings.Cut(name, ".") {
			for r := range withPrefix(all.byTarget, name+" ") {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// need is a requirement of one service, as far as it is the same for all its instances.
type need struct {
	requirement
	// possible is set if enough instances serve, wherever they are.
	possible bool
	// providers must have them on the dependent's host.
	providers []*Service
}

// needsOf leaves out advisory requirements. The needs last until a provider changes.
func (c *catalogIndex) needsOf(dependent *Service) (needs []need) {
	for _, r := range c.requirements.of(dependent) {
		if !r.Advisory {
			needs = append(needs, c.resolve(dependent, r))
		}
	}
	return needs
}

func (c *catalogIndex) resolve(dependent *Service, r requirement) need {
	// A target without services is missing, unless the dependent is all there is to it.
	n := need{requirement: r, possible: r.Covers(dependent.Name)}
	for _, key := range [...]string{r.asService, r.asNamespace} {
		for provider := range c.services.within(key) {
			if !r.joins(dependent, provider) {
				continue
			}
			if provider.serving < r.Min {
				return need{requirement: r}
			}
			n.possible = true
			if r.SameHost {
				n.providers = append(n.providers, provider)
			}
		}
	}
	return n
}

func (c *catalogIndex) isMet(n need, place model.Place) bool {
	return n.possible && !slices.ContainsFunc(n.providers, func(provider *Service) bool {
		missing := n.Min
		for i := range c.neighbours(provider, place) {
			if i.counts() {
				if missing--; missing == 0 {
					break
				}
			}
		}
		return missing > 0
	})
}
