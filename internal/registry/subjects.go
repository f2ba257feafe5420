package registry

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/schema"
)

// subjects holds the instances that have checks, by ID, for the server's checker.
type subjects struct {
	byID    *btree.Map[uint64, *model.Subject]
	version uint64
}

func newSubjects() subjects { return subjects{byID: btree.NewMap[uint64, *model.Subject](degree)} }

func (s subjects) clone() subjects { return subjects{tree.Fork(s.byID), s.version} }

func (s *subjects) update(owner *Service, i *Instance, node *tree.Node) {
	health := model.Health(node.First(model.AttrHealth))
	if health == "" {
		s.remove(i.node.ID)
		return
	}
	subject := &model.Subject{
		ID: i.node.ID, DN: node.DN, Incarnation: node.First(model.AttrIncarnation), Place: i.place(), Port: i.Port,
		Checks: slices.Concat(owner.checks, node.Values(model.AttrCheck).Slice()), Health: health,
	}
	if old, found := s.byID.Get(i.node.ID); !found || old.Health != health || !old.IsProbedLike(subject) {
		s.byID.Set(i.node.ID, subject)
		s.version++
	}
}

func (s *subjects) remove(id uint64) {
	if _, found := s.byID.Get(id); found {
		s.byID.Delete(id)
		s.version++
	}
}

func (c *catalogIndex) Subjects() iter.Seq[*model.Subject] {
	return func(yield func(*model.Subject) bool) {
		c.subjects.byID.Scan(func(_ uint64, subject *model.Subject) bool { return yield(subject) })
	}
}

func (c *catalogIndex) SubjectsVersion() uint64 { return c.subjects.version }

func (rules) Observe(t *tree.Tree, finding model.Finding) *schema.Draft {
	current, found := catalogOf(t).subjects.byID.Get(finding.Subject.ID)
	if !found || !current.IsProbedLike(finding.Subject) || current.Health == finding.Health && !finding.Deregisters {
		return nil
	}
	node := t.ByID(current.ID)
	s := storedStanding(node)
	s.setHealth(finding.Health, finding.Cause)
	draft := t.Schema.Edit(node.Entry)
	s.write(draft)
	return draft
}
