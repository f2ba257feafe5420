package health

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/muster/internal/health/probe"
	"example.com/muster/internal/model"
	"example.com/muster/schema"
)

var (
	errDown = errors.New("down")
	// errHang makes a probe last until its timeout.
	errHang = errors.New("timed out")
)

type fakeSnapshot struct {
	world      *world
	subjects   map[uint64]*model.Subject
	version    uint64
	superseded chan struct{}
}

func (f *fakeSnapshot) SubjectsVersion() uint64     { return f.version }
func (f *fakeSnapshot) Derives(schema.DN) bool      { return !f.world.copies }
func (f *fakeSnapshot) Superseded() <-chan struct{} { return f.superseded }
func (f *fakeSnapshot) Subjects() iter.Seq[*model.Subject] {
	f.world.with(func() { f.world.scans++ })
	return maps.Values(f.subjects)
}

// world is a directory and a network. A subject's port is its ID.
type world struct {
	*Scheduler
	t      *testing.T
	copies bool

	mutex sync.Mutex
	now   *fakeSnapshot
	// answers are by port, or else by the check's path.
	answers               map[uint16]error
	paths                 map[string]error
	probes                map[uint16][]time.Time
	findings              []model.Finding
	commitError           error
	commitTime            time.Duration
	commits, scans        int
	inFlight, maxInFlight int
}

// simulate runs a scheduler with lanes of 4, on a directory that is still loading.
func simulate(t *testing.T, story func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, answers: map[uint16]error{}, paths: map[string]error{}, probes: map[uint16][]time.Time{}}
		w.Scheduler = newScheduler(w, 4, slog.New(slog.DiscardHandler))
		w.prepare = func(check *model.Check, target probe.Target) probe.Func {
			return func(ctx context.Context) (bool, error) { return false, w.answer(ctx, *check, target) }
		}
		go w.Run(t.Context())
		story(w)
	})
}

func (w *world) with(change func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	change()
}

func (w *world) latest() (latest snapshot) {
	w.with(func() {
		if w.now != nil {
			latest = w.now
		}
	})
	return latest
}

// publish needs the mutex.
func (w *world) publish(change func(map[uint64]*model.Subject)) {
	next := &fakeSnapshot{world: w, subjects: map[uint64]*model.Subject{}, superseded: make(chan struct{})}
	if w.now != nil {
		next.subjects, next.version = maps.Clone(w.now.subjects), w.now.version+1
		close(w.now.superseded)
	}
	change(next.subjects)
	w.now = next
}

func (w *world) put(id uint64, health model.Health, incarnation string, checks ...string) {
	w.with(func() {
		w.publish(func(all map[uint64]*model.Subject) {
			all[id] = &model.Subject{ID: id, Port: uint16(id), Health: health, Incarnation: incarnation, Checks: checks}
		})
	})
}

func (w *world) Record(_ context.Context, findings ...model.Finding) (err error) {
	var took time.Duration
	w.with(func() { took = w.commitTime })
	time.Sleep(took)
	w.with(func() {
		w.commits, err = w.commits+1, w.commitError
		if err != nil {
			return
		}
		w.findings = append(w.findings, findings...)
		w.publish(func(all map[uint64]*model.Subject) {
			for _, finding := range findings {
				if stored := all[finding.Subject.ID]; stored != nil && stored.IsProbedLike(finding.Subject) {
					changed := *stored
					changed.Health, all[stored.ID] = finding.Health, &changed
				}
			}
		})
	})
	return err
}

func (w *world) answer(ctx context.Context, check model.Check, target probe.Target) (err error) {
	w.with(func() {
		err = errors.Join(w.answers[target.Port], w.paths[check.URI.Path])
		w.probes[target.Port] = append(w.probes[target.Port], time.Now())
		w.inFlight++
		w.maxInFlight = max(w.maxInFlight, w.inFlight)
	})
	defer w.with(func() { w.inFlight-- })
	if errors.Is(err, errHang) {
		select {
		case <-ctx.Done():
		case <-time.After(check.Timeout):
		}
	}
	return err
}

func (w *world) set(port uint16, answer error) { w.with(func() { w.answers[port] = answer }) }

func (w *world) probesOf(port uint16) (times []time.Time) {
	w.with(func() { times = slices.Clone(w.probes[port]) })
	return times
}

// moment is enough for a scan, a probe and a commit, but not for a second probe.
const moment = 80 * time.Millisecond

// after lets a subject have n more probes, and then requires its stored health.
func (w *world) after(n int, id uint64, want model.Health) {
	w.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for goal := len(w.probesOf(uint16(id))) + n; len(w.probesOf(uint16(id))) < goal; time.Sleep(tick) {
		if time.Now().After(deadline) {
			w.t.Fatalf("%d is not probed", id)
		}
	}
	time.Sleep(moment)
	w.with(func() {
		w.t.Helper()
		if got := w.now.subjects[id].Health; got != want {
			w.t.Fatalf("%d is %s, want %s", id, got, want)
		}
	})
}

// within requires a count to be in a range.
func (w *world) within(what string, count func() int, least, most int) {
	w.t.Helper()
	var got int
	w.with(func() { got = count() })
	if got < least || got > most {
		w.t.Fatalf("%s: %d, want %d to %d", what, got, least, most)
	}
}

func (w *world) wantFindings(n int) {
	w.t.Helper()
	w.within("findings", func() int { return len(w.findings) }, n, n)
}
