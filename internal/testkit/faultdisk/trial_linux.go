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
	images := trial.run(t, func(Call) (syscall.Errno, bool) {
		calls++
		return 0, true
	})
	t.Logf("cuts at %d calls left %d images", calls, images)
}

// FailEverywhere fails each call of a kind in turn. It cuts the power at each of the next few syncs, and at the end.
// onFault is called just before the failure.
func (trial Trial) FailEverywhere(t *testing.T, fault Fault, onFault func()) {
	t.Helper()
	images := 0
	for failing := 1; !t.Failed(); failing += 1 + fault.Skips {
		seen, syncsToCut := 0, 0
		images += trial.run(t, func(call Call) (_ syscall.Errno, cuts bool) {
			if call == fault.Call {
				if seen++; seen == failing {
					syncsToCut = 2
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
		if t.Failed() {
			t.Logf("that was after %s number %d failed with %v", fault.Call, failing, fault.Errno)
		}
		if seen < failing {
			t.Logf("%d of %d %ss failed in turn with %q, and %d images were whole", (failing-1)/(1+fault.Skips), seen, fault.Call, fault.Errno, images)
			if seen == 0 {
				t.Error("the trial makes no such call")
			}
			return
		}
	}
}

// run returns how many different images it has checked.
func (trial Trial) run(t *testing.T, decide func(Call) (errno syscall.Errno, cuts bool)) int {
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
		errno, cuts := decide(call)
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
