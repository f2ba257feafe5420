package health

import (
	"math/bits"
	"time"

	"example.com/muster/internal/health/probe"
	"example.com/muster/internal/model"
)

// A registrant chooses a check's times, but the server pays for them.
const (
	minInterval = 100 * time.Millisecond
	maxTimeout  = model.MaxCheckTimeout
)

// epoch is where every check's slots are counted from.
var epoch = time.Now()

// watch is one check of one subject.
type watch struct {
	subject *subject
	// id and index are the subject's ID and the check's position in it.
	id    uint64
	index int
	// check has no URI if its value is invalid.
	check model.Check
	// probe is made at its first turn.
	probe probe.Func
	probe.Tally
	// cause is that of the last failure that this server saw.
	cause string
	// warns is set if its last pass was with a warning.
	warns bool
	// failingSince is when this server found it failing, and isOverdue is set once that has lasted for its Deregister.
	failingSince time.Time
	isOverdue    bool
	lane         laneID
	due          time.Time
}

func newWatch(s *subject, index int) *watch {
	check, _ := model.ParseCheck(s.stored.Checks[index])
	check.Interval, check.Timeout = max(check.Interval, minInterval), min(check.Timeout, maxTimeout)
	w := &watch{subject: s, id: s.stored.ID, index: index, check: check, Tally: probe.Tally{Health: s.stored.Health}}
	if w.Health == model.Warning {
		w.Health, w.warns = model.Passing, true
	}
	return w
}

// note takes a probe that the Tally has counted.
func (w *watch) note(o outcome, now time.Time) {
	switch {
	case o.err == nil:
		w.warns, w.failingSince = o.warns, time.Time{}
	case w.Health == model.Failing && w.failingSince.IsZero():
		w.failingSince = now
	}
	w.isOverdue = w.check.Deregister > 0 && !w.failingSince.IsZero() && now.Sub(w.failingSince) >= w.check.Deregister
}

// slotAfter returns the check's next turn. Multiples of the golden ratio spread
// consecutive IDs evenly over the interval, whenever they came.
func (w *watch) slotAfter(moment time.Time) time.Time {
	const goldenRatio = 0x9e3779b97f4a7c15
	interval := w.check.Interval
	phase, _ := bits.Mul64(w.id*goldenRatio, uint64(interval))
	past := (moment.Sub(epoch) - time.Duration(phase)) % interval
	if past < 0 {
		past += interval
	}
	return moment.Add(interval - past)
}
