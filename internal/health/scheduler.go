// Package health runs the checks of a directory's instances, and stores their verdicts.
//
// A Scheduler scans each new snapshot for the instances that this server is to check. Each
// check has a fixed slot in its interval, and waits for it in one of three lanes, so that targets
// that hang hold up only each other. Only a verdict that differs from the stored one is written.
// Trouble here, such as a stall or a lack of descriptors, never fails an instance.
package health

import (
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/muster/internal/db"
	"example.com/muster/internal/health/probe"
	"example.com/muster/internal/model"
	"example.com/muster/internal/wire/accept"
)

const (
	// tick is the grain of the schedule, so that one waking starts many probes.
	tick = 10 * time.Millisecond
	// heartbeat is the longest sleep during a probe, which makes a stall show.
	heartbeat = 100 * time.Millisecond
	// stall is how late a waking must be for timeouts to be this server's fault.
	stall = 250 * time.Millisecond
	// retryDelay follows a probe without a verdict, and a failed commit.
	retryDelay = time.Second
)

// Scheduler keeps its state in the goroutine of Run. Probes and commits run in others.
type Scheduler struct {
	source  source
	prepare func(*model.Check, probe.Target) probe.Func
	allow   func(netip.Addr) error
	logger  *slog.Logger

	roster
	ledger
	lanes   lanes
	reports chan report
	// idle has the warmest worker last.
	idle    []worker
	workers sync.WaitGroup

	stalledAt time.Time
	warnings  rate.Sometimes
	counters  counters
}

// New returns a scheduler whose probes go only to the allowed networks.
func New(dir *db.Directory, allowed probe.Networks, logger *slog.Logger) *Scheduler {
	s := newScheduler(directorySource{dir}, laneWidth(accept.Descriptors()), logger)
	s.prepare, s.allow = probe.Prepare, allowed.Allow
	return s
}

func newScheduler(source source, width int, logger *slog.Logger) *Scheduler {
	s := &Scheduler{source: source, logger: logger, warnings: rate.Sometimes{Interval: time.Minute}}
	s.reset(width)
	return s
}

func (s *Scheduler) reset(width int) {
	s.lanes, s.reports, s.idle = newLanes(width), make(chan report, int(laneCount)*width), nil
	s.roster = roster{subjects: map[uint64]*subject{}}
	s.ledger = ledger{unsettled: map[uint64]*subject{}, committed: make(chan error, 1)}
	s.counters.subjects.Store(0)
	s.counters.lateness.Store(0)
}

// Run checks until ctx ends, and returns when its probes have. It may then run again.
func (s *Scheduler) Run(ctx context.Context) {
	defer s.reset(s.lanes[untried].width)
	defer s.dismissWorkers()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for wakeAt := time.Now(); ; {
		// Reports can wait for a waking that is near, unless probes wait for their room.
		reports := s.reports
		if time.Until(wakeAt) <= tick && s.lanes.haveRoom() {
			reports = nil
		}
		select {
		case <-ctx.Done():
		case <-alarm.C:
		case <-s.superseded:
			s.superseded = nil
		case err := <-s.committed:
			s.endCommit(err)
		case first := <-reports:
			s.reports <- first // to be taken below, with any others
		}
		if ctx.Err() != nil {
			return
		}
		now := time.Now()
		if now.Sub(wakeAt) > stall {
			s.stalledAt = now
		}
		for range len(s.reports) {
			s.takeReport(<-s.reports, now)
		}
		if s.wantsScan(now) && !now.Before(s.scanAt) {
			s.scan(now)
			s.beginCommit(ctx)
		}
		s.beginProbes(ctx, now)
		wakeAt = s.nextWaking(now)
		alarm.Reset(time.Until(wakeAt))
	}
}

func (s *Scheduler) wantsScan(now time.Time) bool {
	return s.superseded == nil || now.Sub(s.comparedAt) >= maxScanPause || len(s.unsettled) > 0 && !s.isCommitting
}

func (s *Scheduler) nextWaking(now time.Time) time.Time {
	wait := s.comparedAt.Add(maxScanPause).Sub(now)
	if s.wantsScan(now) {
		wait = s.scanAt.Sub(now)
	}
	for _, lane := range s.lanes {
		if lane.inFlight > 0 {
			wait = min(wait, heartbeat)
		}
		if next, found := lane.waiting.Min(); found && lane.hasRoom() {
			wait = min(wait, next.due.Sub(now))
		}
	}
	at := now.Add(max(wait, 0))
	return at.Add((tick - at.Sub(at.Truncate(tick))) % tick) // by Add, which keeps the monotonic clock
}

// warn logs once a minute at most, since trouble hits many probes at once.
func (s *Scheduler) warn(message string, err error) {
	s.warnings.Do(func() { s.logger.Warn(message, "error", err) })
}
