package db_test

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"example.com/muster/internal/db"
	"example.com/muster/internal/db/store"
	"example.com/muster/internal/testkit"
	dt "example.com/muster/internal/testkit/dbtest"
	"example.com/muster/internal/testkit/faultdisk"
	"example.com/muster/schema"
)

const crashService = "cn=crash," + dt.Services

func crashInstance(step, i int) string { return fmt.Sprintf("cn=s%d-%d,%s", step, i, crashService) }

// crashStep replaces the instances of the step before by its own.
type crashStep struct {
	instances, padding int
	// then is other work that writes, and may fail.
	then func(*dt.Fixture) error
}

// crashSteps are numbered from 1, and commit in each way that a server does.
var crashSteps = []crashStep{
	1: {instances: 1},
	2: {instances: 2},
	3: {instances: 1, padding: 9000, then: func(f *dt.Fixture) error {
		return f.Directory.Log().Purge(context.Background(), f.Admin().DN(), []string{f.Get(crashInstance(3, 0)).First("entryUUID")})
	}},
	4: {instances: 1},
	5: {instances: 1, then: func(f *dt.Fixture) error {
		backup, err := f.Spool(context.Background())
		if err != nil {
			return err
		}
		return backup.Close()
	}},
	6:  {instances: 1},
	7:  {instances: 2},
	8:  {instances: 5},                   // a long command, which is staged
	9:  {instances: 0, padding: 140_000}, // too large for the journal, and for the history
	10: {instances: 1},
	11: {instances: 1},
}

func crashUpdates(step int) []db.Update {
	note := fmt.Sprint("description: ", step, " ", strings.Repeat("x", crashSteps[step].padding+1))
	updates := []db.Update{dt.Modify(crashService, "replace "+note)}
	if step == 1 {
		updates[0] = dt.Service(crashService, note)
	}
	for i := range crashSteps[step-1].instances {
		updates = append(updates, dt.Delete(crashInstance(step-1, i)))
	}
	for i := range crashSteps[step].instances {
		updates = append(updates, dt.Instance(crashInstance(step, i), "host: h", dt.Dynamic, "entryTtl: 3600"))
	}
	return updates
}

func lastCrashStep(f *dt.Fixture) (step int) {
	if f.Exists(crashService) {
		number, _, _ := strings.Cut(f.Get(crashService).First("description"), " ")
		step, _ = strconv.Atoi(number)
	}
	return step
}

// crashTrial takes a store through some steps.
type crashTrial struct {
	steps int
	// sample is the file of an earlier release, or nil for a new store.
	sample []byte
	// others is all else in the store, once it has been started without a fault.
	others string
	// isFinal is set from a fault that must stop the directory, until it has.
	isFinal atomic.Bool
	// findsNoRoom is set for faults that must not stop it.
	findsNoRoom bool
}

func newCrashTrial(t *testing.T, format, steps int) (*crashTrial, faultdisk.Trial) {
	t.Helper()
	c := &crashTrial{steps: steps}
	if format < store.Format {
		file, err := os.Open(testkit.Testdata(fmt.Sprintf("stores/format-%d/muster.db.gz", format)))
		testkit.Check(t, err)
		defer file.Close()
		unzipped, err := gzip.NewReader(file)
		testkit.Check(t, err)
		c.sample, err = io.ReadAll(unzipped)
		testkit.Check(t, err)
	}
	f := c.fixture(t, t.TempDir())
	c.prepare(t, f.Config.Dir)
	f.Restart()
	c.others = othersIn(f)
	f.Stop()
	return c, faultdisk.Trial{Prepare: c.prepare, Run: c.run, Check: c.check}
}

func (c *crashTrial) prepare(t *testing.T, dir string) {
	if c.sample != nil {
		testkit.Check(t, os.WriteFile(filepath.Join(dir, "muster.db"), c.sample, 0o600))
	}
}

func (*crashTrial) fixture(t *testing.T, dir string) *dt.Fixture {
	f := dt.Stopped(t)
	f.Config.Dir, f.Config.HistoryBytes = dir, 32<<10
	return f
}

func othersIn(f *dt.Fixture) string {
	var lines []string
	for _, entry := range f.Subtree(dt.Suffix) {
		for name, values := range entry.User().Attributes() {
			if !strings.HasSuffix(entry.DN.String(), crashService) && name != "musterEpoch" { // which follows the clock
				lines = append(lines, fmt.Sprint(entry.DN, name, values.Slice()))
			}
		}
	}
	return strings.Join(lines, "\n")
}

func (c *crashTrial) run(t *testing.T, dir string, acknowledge func(int) bool) {
	f := c.fixture(t, dir)
	start := func() {
		if f.TryStart() != nil { // only one call fails
			c.isFinal.Store(false)
			testkit.Check(t, f.TryStart())
		}
	}
	start()
	for step := 1; step <= c.steps; step++ {
		for attempt := 1; lastCrashStep(f) < step; attempt++ {
			mustFail := c.isFinal.Load()
			err := f.Try(crashUpdates(step)...)
			if err == nil {
				acknowledge(step)
			}
			if err == nil && mustFail || err != nil && attempt > 2 {
				t.Fatalf("step %d, attempt %d: %v; a final fault before it: %t", step, attempt, err, mustFail)
			}
			if then := crashSteps[step].then; err == nil && then != nil && !hasFailed(f) {
				_ = then(f) // no step rests on it
			}
			if hasFailed(f) {
				testkit.Equal(t, "it has stopped for want of room", c.findsNoRoom, false)
				c.isFinal.Store(false)
				testkit.WantError(t, f.Close(), "cannot trust")
				start()
			}
		}
		if !acknowledge(step) { // by a read, if the write was in doubt
			break
		}
	}
	_ = f.Close() // which may be what fails
	f.Directory = nil
	c.isFinal.Store(false)
}

func hasFailed(f *dt.Fixture) bool {
	select {
	case <-f.Failed():
		return true
	default:
		return false
	}
}

func (c *crashTrial) check(t *testing.T, dir string) (step int) {
	f := c.fixture(t, dir)
	f.Restart()
	defer f.Stop() // which verifies the store, its log and its leases
	testkit.Equal(t, "the other entries", othersIn(f), c.others)
	if step = lastCrashStep(f); step == 0 {
		return 0
	}
	var got, want []string
	for _, entry := range f.Find(crashService, schema.SingleLevel, "(objectClass=*)") {
		got = append(got, entry.DN.String())
		if ttl, _ := f.LeaseOf(entry.DN.String()); ttl == 0 {
			t.Errorf("%s has lost its lease", entry.DN)
		}
	}
	for i := range crashSteps[step].instances {
		want = append(want, crashInstance(step, i))
	}
	testkit.Equal(t, fmt.Sprint("the instances of step ", step, ": ", got), slices.Equal(got, want), true)
	return step
}

func TestNoCutOfThePowerLosesAWrite(t *testing.T) {
	t.Parallel()
	if faultdisk.Isolate(t) {
		db.MakeLongFrom(t, 6)
		_, trial := newCrashTrial(t, store.Format, len(crashSteps)-1)
		trial.CutEverywhere(t)
	}
}

func TestNoCutOfThePowerHarmsAMigration(t *testing.T) {
	t.Parallel()
	if faultdisk.Isolate(t) {
		for format := 1; format < store.Format; format++ {
			_, trial := newCrashTrial(t, format, 2)
			trial.CutEverywhere(t)
			trial.FailEverywhere(t, faultdisk.Fault{Call: faultdisk.Sync, Errno: syscall.EIO}, func() {})
		}
	}
}

func TestNoFailureOfTheDiskLosesAWrite(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		faultdisk.Fault
		isFinal bool
	}{
		"no_room_for_a_write": {faultdisk.Fault{Call: faultdisk.Write, Errno: syscall.ENOSPC}, false},
		"no_room_to_grow":     {faultdisk.Fault{Call: faultdisk.Grow, Errno: syscall.EFBIG}, false},
		"a_failed_write":      {faultdisk.Fault{Call: faultdisk.Write, Errno: syscall.EIO, Skips: 3}, true},
		"a_failed_sync":       {faultdisk.Fault{Call: faultdisk.Sync, Errno: syscall.ENOSPC}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if faultdisk.Isolate(t) {
				db.MakeLongFrom(t, 6)
				crash, trial := newCrashTrial(t, store.Format, len(crashSteps)-1)
				crash.findsNoRoom = !c.isFinal
				trial.FailEverywhere(t, c.Fault, func() { crash.isFinal.Store(c.isFinal) })
			}
		})
	}
}

func TestASyncThatFailsAtAStopIsReported(t *testing.T) {
	t.Parallel()
	if !faultdisk.Isolate(t) {
		return
	}
	f := dt.New(t, crashUpdates(1)...)
	f.Must(crashUpdates(2)...)
	disk := faultdisk.Watch(t, f.Config.Dir, func(_ *faultdisk.Disk, call faultdisk.Call) syscall.Errno {
		if call == faultdisk.Sync {
			return syscall.EIO
		}
		return 0
	})
	err := f.Close()
	f.Directory = nil
	disk.Stop(t)
	testkit.WantError(t, err, "cannot trust")
	f.Restart()
	testkit.Equal(t, "the last step", lastCrashStep(f), 2)
}
