package faultdisk

import (
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"testing"
)

// Trial is some steps of writing, each of which must be durable once it is acknowledged, and never there by half.
type Trial struct {
	// Prepare fills a directory as it is before the first step. It is optional.
	Prepare func(t *testing.T, dir string)
	// Run goes through the steps, and acknowledges each, for as long as that reports true. It gets over a failure as a server and its client would.
	Run func(t *testing.T, dir string, acknowledge func(step int) (goOn bool))
	// Check opens what a cut has left, which must be whole, and returns the last step in it.
	Check func(t *testing.T, dir string) (step int)
}

// Fault is what a call may fail with.
type Fault struct {
	Call  Call
	Errno syscall.Errno
	// Skips is how many calls are passed over after each that fails.
	Skips int
}

// CutEverywhere cuts the power before each write and sync, and after the last.
func (trial Trial) CutEverywhere(t *testing.T) {
	t.Helper()
	calls := 0
	images := trial.run(t, func(int, Call) (syscall.Errno, bool) {
		calls++
		return 0, true
	})
	t.Logf("cuts at %d calls left %d images", calls, images)
}

// place is a call's number among those of its kind since a step was acknowledged. Counted from the start,
// it would be another call in each run, since bbolt's number of writes varies.
type place struct{ step, number int }

func (p place) isBefore(other place) bool {
	return p.step < other.step || p.step == other.step && p.number < other.number
}

// FailEverywhere fails each call of a kind in turn. It cuts the power at each of the next few syncs, and at the end.
// onFault is called just before the failure.
func (trial Trial) FailEverywhere(t *testing.T, fault Fault, onFault func()) {
	t.Helper()
	images, next := 0, place{}
	for failures := 0; ; failures++ {
		at, hasFailed, syncsToCut := place{}, false, 0
		images += trial.run(t, func(step int, call Call) (_ syscall.Errno, cuts bool) {
			if call == fault.Call && !hasFailed {
				if step != at.step {
					at = place{step: step}
				}
				if at.number++; !at.isBefore(next) {
					hasFailed, syncsToCut = true, 2
					onFault()
					return fault.Errno, false
				}
			}
			if call == Sync && fault.Call == Sync {
				syncsToCut--
				return 0, syncsToCut >= 0
			}
			return 0, false
		})
		switch {
		case t.Failed():
			t.Fatalf("that was after %s number %d since step %d failed with %v", fault.Call, at.number, at.step, fault.Errno)
		case !hasFailed && failures == 0:
			t.Fatal("the trial makes no such call")
		case !hasFailed:
			t.Logf("%d %ss failed in turn with %q, and %d images were whole", failures, fault.Call, fault.Errno, images)
			return
		}
		next = place{at.step, at.number + 1 + fault.Skips}
	}
}

// run returns how many different images it has checked.
func (trial Trial) run(t *testing.T, decide func(acknowledged int, call Call) (errno syscall.Errno, cuts bool)) int {
	t.Helper()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 0))
	defer Image{}.Write(t, dir) // it is in memory
	if trial.Prepare != nil {
		trial.Prepare(t, dir)
	}

	type cut struct {
		Image
		// Any step between these may be its last.
		least, most int
	}
	var (
		acknowledged atomic.Int64
		// lastStep ends the run soon after a fault.
		lastStep atomic.Int64
		cuts     []*cut
		bySum    = map[string]*cut{}
	)
	keep := func(images []Image) {
		step := int(acknowledged.Load())
		for _, image := range images {
			sum := image.Sum()
			if bySum[sum] == nil {
				bySum[sum] = &cut{Image: image, most: step + 1}
				cuts = append(cuts, bySum[sum])
			}
			bySum[sum].least = step
		}
	}
	d := Watch(t, dir, func(d *Disk, call Call) syscall.Errno {
		errno, cuts := decide(int(acknowledged.Load()), call)
		if errno != 0 {
			lastStep.Store(acknowledged.Load() + 2)
		}
		if cuts {
			keep(d.Cut(random))
		}
		return errno
	})
	trial.Run(t, dir, func(step int) bool {
		acknowledged.Store(int64(step))
		return int64(step) != lastStep.Load()
	})
	keep(d.Cut(random)[:1])
	d.Stop(t)

	for i, c := range cuts {
		c.Write(t, dir)
		if step := trial.Check(t, dir); step < c.least || step > c.most || t.Failed() {
			t.Fatalf("image %d holds step %d, where %d was acknowledged", i, step, c.least)
		}
	}
	return len(cuts)
}
