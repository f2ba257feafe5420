package health

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/muster/internal/health/probe"
)

// slowProbe is the time that sends a check to the slow lane, as a timeout does.
const slowProbe = time.Second

var (
	errInvalidCheck = errors.New("musterCheck is invalid")
	errStalled      = fmt.Errorf("%w: timed out while this server was stalled", probe.ErrNoVerdict)
)

// outcome is a finished probe.
type outcome struct {
	watch *watch
	began time.Time
	took  time.Duration
	warns bool
	err   error
}

// worker is a goroutine that runs one probe after another, since a new one would have to grow its stack.
type worker chan *watch

const maxIdleWorkers = 256

// report says that a worker is free again.
type report struct {
	worker worker
	outcome
}

// beginProbes starts those that are due, as far as their lanes have room. A
// timeout runs from here, so waiting for room fails nobody.
func (s *Scheduler) beginProbes(ctx context.Context, now time.Time) {
	var lateness time.Duration
	for _, lane := range s.lanes {
		for w, found := lane.waiting.Min(); found && !w.due.After(now); w, found = lane.waiting.Min() {
			lateness = max(lateness, now.Sub(w.due))
			if !lane.hasRoom() {
				break
			}
			lane.waiting.PopMin()
			lane.inFlight++
			s.beginProbe(ctx, w)
		}
	}
	s.counters.lateness.Store(int64(lateness))
}

func (s *Scheduler) beginProbe(ctx context.Context, w *watch) {
	if w.probe == nil && w.check.URI != nil {
		w.probe = s.prepare(&w.check, probe.Target{Place: w.subject.stored.Place, Port: w.subject.stored.Port, Allowed: s.allow})
	}
	var hired worker
	if last := len(s.idle) - 1; last >= 0 {
		hired, s.idle = s.idle[last], s.idle[:last]
	} else {
		hired = s.newWorker(ctx)
	}
	hired <- w
}

func (s *Scheduler) newWorker(ctx context.Context) worker {
	watches := make(worker, 1)
	s.workers.Go(func() {
		for w := range watches {
			began, warns, err := time.Now(), false, errInvalidCheck
			if w.probe != nil {
				warns, err = w.probe(ctx)
			}
			s.reports <- report{watches, outcome{w, began, time.Since(began), warns, err}} // which has room for every lane
		}
	})
	return watches
}

func (s *Scheduler) takeReport(r report, now time.Time) {
	s.endProbe(r.outcome, now)
	if len(s.idle) < maxIdleWorkers {
		s.idle = append(s.idle, r.worker)
	} else {
		close(r.worker)
	}
}

// dismissWorkers waits for the probes in flight.
func (s *Scheduler) dismissWorkers() {
	for _, lane := range s.lanes {
		for range lane.inFlight {
			close((<-s.reports).worker)
		}
	}
	for _, idle := range s.idle {
		close(idle)
	}
	s.workers.Wait()
}

func (s *Scheduler) endProbe(o outcome, now time.Time) {
	w := o.watch
	s.lanes[w.lane].inFlight--
	if w.subject.isRetired {
		return
	}
	if o.err != nil && o.took >= w.check.Timeout && s.stalledAt.After(o.began) {
		o.err = errStalled
	}
	s.counters.count(o.err)
	if errors.Is(o.err, probe.ErrNoVerdict) {
		s.warn("a health check could not be run", o.err)
		s.lanes.enqueue(w, now.Add(min(retryDelay, w.check.Interval)))
		return
	}
	if o.err != nil {
		w.cause = o.err.Error()
	}
	w.Count(o.err == nil, w.check.Rise, w.check.Fall)
	w.note(o, now)
	s.review(w.subject)
	w.lane = prompt
	if o.took >= min(slowProbe, w.check.Timeout) {
		w.lane = slow
	}
	// A probe out of turn is not followed by another at once, which would hurry rise and fall.
	s.lanes.enqueue(w, w.slotAfter(o.began.Add(max(o.took, w.check.Interval/2))))
}
