package registry

import (
	"strconv"
	"strings"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
)

// rankOf returns an instance's score and then its name, so that the lowest
// name wins a tie; "" if it is no candidate.
func rankOf(ranking model.Ranking, i *Instance, node *tree.Node) string {
	if score := ranking.Score(node.Entry); score != "" && i.counts() {
		return score + i.Name
	}
	return ""
}

// score is empty for nil.
func (i *Instance) score() string {
	if i == nil {
		return ""
	}
	return strings.TrimSuffix(i.rank, i.Name)
}

// choose returns the leader, or nil. The present one may be nil too.
func choose(s *Service, present *Instance) *Instance {
	if _, best, _ := s.candidates.Min(); s.ranking.Promotes(s.candidates.Len(), best.score(), present.score()) {
		return best
	}
	if present.score() == "" {
		return nil
	}
	return present
}

// elect brings a service's musterLeader and musterEpoch up to date.
func (p *propagation) elect(s *Service) {
	node := p.tree.ByID(s.id)
	if !p.writer.Derives(node.DN) {
		return
	}
	var name, epoch string
	if s.Ranks() {
		present, restarted := p.presentLeader(s, node)
		leader := choose(s, present)
		if leader == nil && s.leader == "" || leader != nil && present != nil && leader.node.ID == present.node.ID && !restarted {
			return
		}
		if leader != nil {
			name = p.tree.ByID(leader.node.ID).DN.RDN()[0].Values[0]
		}
		epoch = strconv.FormatUint(p.writer.NextEpoch(s.epoch), 10)
	}
	draft := p.tree.Schema.Edit(node.Entry)
	setOrRemove(draft, model.AttrLeader, name)
	setOrRemove(draft, model.AttrEpoch, epoch)
	p.writer.Rewrite(node, draft)
}

// presentLeader returns the registration that led before the command, if it is
// still there. Another of the same name is not it.
func (p *propagation) presentLeader(s *Service, serviceNode *tree.Node) (present *Instance, restarted bool) {
	if present = s.anyInstance(s.leader); present == nil {
		return nil, false
	}
	node := p.tree.ByID(present.node.ID)
	was, serviceWas := p.original(node), p.original(serviceNode)
	if was == nil || serviceWas == nil || !was.DN.Parent().Equal(serviceWas.DN) || nameOf(was.DN) != s.leader {
		return nil, false
	}
	return present, was.First(model.AttrIncarnation) != node.First(model.AttrIncarnation)
}
