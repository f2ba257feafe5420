package registry

import (
	"cmp"
	"slices"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/schema"
)

// note works out what one of the command's own changes sets in motion.
func (p *propagation) note(change tree.Change) {
	before, after := sound(change.Before), sound(change.After)
	if before != nil && after != nil && kindOfNode(p.tree, before) != kindOfNode(p.tree, after) { // only on a replica
		p.note(tree.Change{Before: before})
		before = nil
	}
	node := cmp.Or(after, before)
	if node == nil {
		return
	}
	p.originals[node.ID] = before
	switch kindOfNode(p.tree, node) {
	case instance:
		p.noteInstance(before, after)
	case service:
		p.noteService(before, after)
	case namespace:
		if before != nil && after != nil && before.DN.Equal(after.DN) { // else its services are changes too
			p.noteCarrier(before, after)
			p.noteHosts(before, after)
		}
	default:
	}
}

func (p *propagation) noteInstance(before, after *tree.Node) {
	p.noteProvider(before, after, true)
	if after == nil {
		return
	}
	// It was derived when it was written, but the command may have gone on.
	s := p.catalog.serviceOver(p.tree, after.DN)
	if _, isStored := p.reassess(s, p.catalog.needsOf(s), after, false); !isStored {
		p.agendaOf(s.key).names[nameOf(after.DN)] = true
	}
}

// noteProvider records an instance's change for its service's leader and dependents.
// It is direct if the command made it, and not the rules.
func (p *propagation) noteProvider(before, after *tree.Node, direct bool) {
	var was, is *Instance
	for _, node := range [...]*tree.Node{before, after} {
		if node != nil {
			p.touch(p.catalog.serviceOver(p.tree, node.DN))
		}
	}
	if p.catalog.requirements.byTarget.Len() == 0 {
		return
	}
	if before != nil {
		was = p.catalog.values.newInstance(p.tree, before, nil)
	}
	if after != nil {
		is = p.catalog.values.newInstance(p.tree, after, nil)
	}
	stays := was.counts() && is.counts() && before.DN.Parent().Equal(after.DN.Parent()) &&
		before.First(model.AttrIncarnation) == after.First(model.AttrIncarnation) && was.place().SameHost(is.place())
	if stays && was.Host() == is.Host() && slices.Equal(was.Addresses(), is.Addresses()) {
		return
	}
	if was.counts() {
		sh := p.shiftOf(before.DN.Parent())
		sh.gained--
		sh.failed = sh.failed || direct
		sh.reach(was.place(), !stays)
	}
	if is.counts() {
		sh := p.shiftOf(after.DN.Parent())
		sh.gained++
		sh.reach(is.place(), false)
	}
}

// touch takes a service that may need a new leader, or nil.
func (p *propagation) touch(s *Service) {
	if s != nil && (s.Ranks() || s.epoch != 0) {
		set(&p.touched, s.key, true)
	}
}

func (p *propagation) shiftOf(dn schema.DN) *shift {
	if p.shifts[dn.Key()] == nil {
		set(&p.shifts, dn.Key(), &shift{name: model.NameOf(dn, p.tree.Services), hosts: map[string]bool{}})
	}
	return p.shifts[dn.Key()]
}

func (p *propagation) noteService(before, after *tree.Node) {
	moved := before == nil || after == nil || !before.DN.Equal(after.DN)
	if before != nil && moved {
		p.shiftOf(before.DN).reshaped = true
	}
	if after == nil {
		return
	}
	key := after.DN.Key()
	p.touch(p.catalog.serviceByKey(key))
	if moved {
		p.reshape(p.catalog.serviceByKey(key))
	} else {
		p.noteCarrier(before, after)
	}
	if before == nil {
		return
	}
	removed, added := tree.Difference(before, after)
	for _, attribute := range [...]string{model.AttrDisabled, model.AttrSetWeight} {
		for _, value := range append(removed.Values(attribute).Slice(), added.Values(attribute).Slice()...) {
			p.agendaOf(key).names[labelKey(value)] = true
		}
	}
	if removed.Has(model.AttrCheck) || added.Has(model.AttrCheck) {
		todo := p.agendaOf(key)
		todo.all, todo.reprobe = true, probesMore(before, after)
	}
}

// probesMore reports whether a service has a check with a new URI. Tuning one
// does not take the service out of DNS.
func probesMore(before, after *tree.Node) bool {
	uriOf := func(value string) string {
		check, _ := model.ParseCheck(value) // it was checked when it was written
		return check.URI.String()
	}
	known := map[string]bool{}
	for value := range before.Values(model.AttrCheck).All() {
		known[uriOf(value)] = true
	}
	return slices.ContainsFunc(after.Values(model.AttrCheck).Slice(), func(value string) bool { return !known[uriOf(value)] })
}

// noteCarrier takes a service or namespace that has kept its name.
func (p *propagation) noteCarrier(before, after *tree.Node) {
	removed, added := tree.Difference(before, after)
	grows := added.Has(model.AttrRequires) || closes(before, after)
	if !grows && !removed.Has(model.AttrRequires) {
		return
	}
	for _, s := range p.catalog.servicesAt(after.DN.Key()) {
		if closes(before, after) {
			p.reshape(s)
		}
		p.agendaOf(s.key).all = true
		set(&p.suspects, s.key, p.suspects[s.key] || grows)
	}
}

// reshape notes a service that is new where it is, or closed to other readers.
func (p *propagation) reshape(s *Service) {
	if p.catalog.requirements.byTarget.Len() > 0 {
		p.shiftOf(p.tree.ByID(s.id).DN).reshaped = true
		p.agendaOf(s.key).all = true
		set(&p.suspects, s.key, true)
	}
}
