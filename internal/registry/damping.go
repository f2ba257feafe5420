package registry

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
)

// A need that an instance loses again and again gets a hold: it counts as unmet
// until it has been met for that long. The hold is stored with the loss, in
// musterReason, so that the provider's further crashes write to no dependent.
// The counts and times behind it are only in the memory of the node that leads.

const (
	shortestHold = 10 * time.Second
	// longestHold is also how long a need must be met for its losses to be forgotten.
	longestHold = time.Minute
	// maxReleases is the most instances that one commit releases, so that other writes get their turn.
	maxReleases = 1000
)

// holds has the one for each number of losses in a row.
var holds = [...]time.Duration{3: shortestHold, 2 * shortestHold, 4 * shortestHold, longestHold}

// flap is the recent history of one need of one instance.
type flap struct {
	need   string
	losses int
	// met is as the providers stand, whatever the hold. It has been so since changed.
	met     bool
	changed time.Time
}

// damping holds both by the IDs of instances.
type damping struct {
	// held are those whose stored reason has a hold.
	held  *btree.Map[uint64, struct{}]
	flaps *btree.Map[uint64, []flap]
}

func newDamping() damping {
	return damping{btree.NewMap[uint64, struct{}](degree), btree.NewMap[uint64, []flap](degree)}
}

func (d damping) clone() damping { return damping{tree.Fork(d.held), tree.Fork(d.flaps)} }

func (d damping) update(node *tree.Node) {
	_, wasHeld := d.held.Get(node.ID)
	isHeld := len(model.ParseReason(node.First(model.AttrReason)).Holds) > 0
	if isHeld && !wasHeld {
		d.held.Set(node.ID, struct{}{})
	} else if wasHeld && !isHeld {
		d.held.Delete(node.ID)
	}
}

func (d damping) remove(id uint64) {
	d.held.Delete(id)
	d.flaps.Delete(id)
}

// flap returns the zero value if nothing is known.
func (d damping) flap(id uint64, need string) flap {
	known, _ := d.flaps.Get(id)
	if at := slices.IndexFunc(known, func(f flap) bool { return f.need == need }); at >= 0 {
		return known[at]
	}
	return flap{}
}

// verdict is how one need of an instance stands.
type verdict struct {
	need string
	// lost is set if it counted as met before the command, and is not met.
	met, lost bool
	// hold is the stored one.
	hold time.Duration
}

// damp returns the hold that the need is to have, and notes its history.
func (p *propagation) damp(id uint64, v verdict) time.Duration {
	f, fails := p.catalog.damping.flap(id, v.need), v.lost && p.failed[v.need]
	if f.need == "" && !fails && v.hold == 0 {
		return 0
	}
	if v.lost && p.now.Sub(f.changed) >= longestHold {
		f.losses = 0
	}
	if fails {
		if f.met || f.losses == 0 { // else a command that was undone has counted it
			f.losses = min(f.losses+1, len(holds)-1)
		}
		v.hold = holds[f.losses]
	} else if v.hold > 0 { // which another node may have set
		f.losses = max(f.losses, slices.Index(holds[:], v.hold))
	}
	if f.met != v.met || v.lost {
		f.met, f.changed = v.met, p.now
	}
	f.need = v.need
	set(&p.flaps, id, append(p.flaps[id], f))
	if slices.Contains(p.released[id], v.need) {
		return 0
	}
	return v.hold
}

func (p *propagation) keepFlaps() {
	for id, flaps := range p.flaps {
		p.catalog.damping.flaps.Set(id, flaps)
	}
}

func (rules) HoldsBack(t *tree.Tree) bool { return catalogOf(t).damping.held.Len() > 0 }

func (rules) Release(t *tree.Tree, since time.Time, writer tree.Deriver) (next time.Time) {
	p := newPropagation(t, writer, 0)
	p.released = map[uint64][]string{}
	next = p.now.Add(shortestHold) // no hold can end sooner whose need is not met yet
	needsOf := map[*Service][]need{}
	p.catalog.damping.held.Scan(func(id uint64, _ struct{}) bool {
		node := t.ByID(id)
		if node == nil || !writer.Derives(node.DN) {
			return true
		}
		s := p.catalog.serviceAt(node.DN.Parent())
		if s == nil || s.anyInstance(nameOf(node.DN)) == nil { // a replica's service has become invalid
			return true
		}
		if needsOf[s] == nil {
			needsOf[s] = p.catalog.needsOf(s)
		}
		i, reason := s.anyInstance(nameOf(node.DN)), storedStanding(node).reason
		for _, n := range needsOf[s] {
			hold := reason.HoldOn(n.text)
			if hold == 0 || !p.catalog.isMet(n, i.place()) {
				continue
			}
			end := slices.MaxFunc([]time.Time{since, p.catalog.damping.flap(id, n.text).changed}, time.Time.Compare).Add(hold)
			if !end.After(p.now) {
				p.released[id] = append(p.released[id], n.text)
				p.agendaOf(s.key).names[i.Name] = true
			} else if end.Before(next) {
				next = end
			}
		}
		return len(p.released) < maxReleases
	})
	if len(p.released) == maxReleases {
		next = p.now
	}
	p.settle()
	return next
}
