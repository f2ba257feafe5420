package tree

import (
	"slices"
	"strings"

	"example.com/muster/internal/model"
	"example.com/muster/schema"
)

// Candidates walks entries of a scope, among them all that match the filter.
// It races the index against the scope under a growing budget, so that it
// costs a small multiple of the cheaper of the two.
func (t *Tree) Candidates(base schema.DN, scope schema.Scope, filter schema.Filter) *Walk {
	return t.CandidatesWhile(base, scope, filter, func(int) bool { return true })
}

// CandidatesWhile is Candidates, but tells goOn of its work, in entries, and returns nil once that says no.
func (t *Tree) CandidatesWhile(base schema.DN, scope schema.Scope, filter schema.Filter, goOn func(work int) bool) *Walk {
	if scope == schema.BaseObject || t.postings == nil {
		return t.Scan(base, scope)
	}
	p, helps := t.plan(filter)
	if !helps {
		return t.Scan(base, scope)
	}
	const firstBudget, growth = 16, 4
	var scan *Walk
	few := make([]uint64, 0, 4)
	for budget := firstBudget; ; budget *= growth {
		if ids, ok := t.collect(few, &p, budget); ok {
			return t.walkIDs(ids, base, scope, goOn)
		}
		if scan == nil {
			scan = t.Scan(base, scope)
		}
		if budget >= max(fewEntries, t.Len()/8) { // to fetch and sort so many costs more than a scan
			return scan
		}
		for fetched := 0; fetched < budget; fetched += firstBudget {
			if scan.IsShort(fetched + firstBudget) {
				return scan
			}
			if !goOn(firstBudget / 4) {
				return nil
			}
		}
	}
}

// fewEntries are sorted in next to no time.
const fewEntries = 256

func (t *Tree) walkIDs(ids []uint64, base schema.DN, scope schema.Scope, goOn func(int) bool) *Walk {
	nodes := make([]*Node, 0, len(ids))
	for _, id := range ids {
		if !goOn(1) {
			return nil
		}
		if node := t.ByID(id); node != nil && scope.Contains(base, node.DN) {
			nodes = append(nodes, node)
		}
	}
	stopped := false
	slices.SortFunc(nodes, func(a, b *Node) int {
		if stopped = stopped || len(nodes) > fewEntries && !goOn(1); stopped {
			return 0
		}
		return CompareNames(a, b)
	})
	if stopped {
		return nil
	}
	return &Walk{nodes: slices.Compact(nodes)}
}

// plan is the part of a filter that the index can answer: the entries filed
// under key for any of types, with those of each of anyOf; or else those of
// whichever of allOf has few enough.
type plan struct {
	types        []*schema.AttributeType
	key          string
	anyOf, allOf []plan
}

// plan reports false if the index is of no help.
func (t *Tree) plan(filter schema.Filter) (p plan, helps bool) {
	switch filter.Kind {
	case schema.Equality, schema.Approximate:
		p.types, p.key, helps = t.Schema.IndexLookup(filter.Attribute, filter.Value)
		// No stored value has the name that stands for a hidden one.
		return p, helps && !strings.Contains(p.key, model.HiddenName) && !slices.ContainsFunc(p.types, func(t *schema.AttributeType) bool { return !isIndexed(t) })
	case schema.And:
		for _, child := range filter.Children {
			if part, helps := t.plan(child); helps {
				p.allOf = append(p.allOf, part)
			}
		}
		return p, p.allOf != nil
	case schema.Or:
		for _, child := range filter.Children {
			part, helps := t.plan(child)
			if !helps {
				return p, false
			}
			p.anyOf = append(p.anyOf, part)
		}
		return p, true
	default:
		return p, false
	}
}

// collect appends the plan's candidates, unless that makes more than limit.
func (t *Tree) collect(ids []uint64, p *plan, limit int) (_ []uint64, ok bool) {
	for i := range p.allOf {
		if more, ok := t.collect(ids, &p.allOf[i], limit); ok {
			return more, true
		}
	}
	ok = p.allOf == nil
	for i := 0; ok && i < len(p.types); i++ {
		ids, ok = t.postings.appendIDs(ids, p.types[i], p.key, limit)
	}
	for i := 0; ok && i < len(p.anyOf); i++ {
		ids, ok = t.collect(ids, &p.anyOf[i], limit)
	}
	return ids, ok
}

// ByUUID returns the entry with that entryUUID, in any case, or nil.
func (t *Tree) ByUUID(uuid string) *Node {
	filter := schema.Filter{Kind: schema.Equality, Attribute: "entryUUID", Value: uuid}
	for node := range t.Candidates(t.Suffix, schema.WholeSubtree, filter).All {
		if strings.EqualFold(node.First("entryUUID"), uuid) {
			return node
		}
	}
	return nil
}
