package store

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"example.com/muster/internal/testkit"
	"example.com/muster/schema"
)

// injection is a system call that strace fails once in each thread, at its failingCall.
type injection struct {
	call, errno string
	// passes is set if the store is to take writes again.
	passes bool
	// try makes the call, to no effect.
	try func(fd int) error
}

const (
	failingCall  = 64
	underStrace  = "STORE_TEST_UNDER_STRACE"
	testDocument = "00000000-0000-0000-0000-000000000001"
)

func tryWrite(fd int) error {
	_, err := syscall.Pwrite(fd, nil, 0)
	return err
}

func tryTruncate(fd int) error { return syscall.Ftruncate(fd, 0) }

var injections = []injection{
	{"pwrite64", "ENOSPC", true, tryWrite},
	{"pwrite64", "EIO", false, tryWrite},
	{"ftruncate", "EFBIG", true, tryTruncate},
	{"fdatasync", "EIO", false, syscall.Fdatasync},
	{"fdatasync", "ENOSPC", false, syscall.Fdatasync},
	{"fsync", "EIO", false, syscall.Fsync},
}

func TestAFailureAtEachWriteAndSync(t *testing.T) {
	t.Parallel()
	for _, i := range injections {
		t.Run(i.call+"-"+i.errno, func(t *testing.T) {
			t.Parallel()
			if os.Getenv(underStrace) != "" {
				i.failEachCall(t)
				return
			}
			cmd := exec.CommandContext(t.Context(), testkit.Program(t, "strace"), "-f", "--seccomp-bpf", "-o", os.DevNull, "-e", "trace="+i.call,
				"-e", fmt.Sprintf("inject=%s:error=%s:when=%d", i.call, i.errno, failingCall), os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), underStrace+"=1", "GORACE=atexit_sleep_ms=0", "TMPDIR=/dev/shm") // where the syncs that succeed take no time
			output, err := cmd.CombinedOutput()
			t.Logf("%s", output)
			if err != nil || !strings.Contains(string(output), "calls failed in turn") {
				t.Fatal(err)
			}
		})
	}
}

// failEachCall gives each round a thread of its own, and uses up so many of that
// thread's calls that the next call of the store's is the one to fail.
func (i injection) failEachCall(t *testing.T) {
	idle, err := os.Create(filepath.Join(t.TempDir(), "idle"))
	check(t, err)
	defer idle.Close()
	for call, reached := 1, true; reached; call++ {
		var s *Store
		inNewThread(t, "prepare", func(t *testing.T) { s = newTightStore(t, filepath.Join(filepath.Dir(idle.Name()), fmt.Sprint(call))) })
		var acknowledged uint64
		inNewThread(t, fmt.Sprint("fail-", call), func(t *testing.T) {
			for range failingCall - call {
				check(t, i.try(int(idle.Fd())))
			}
			acknowledged, reached = i.work(t, s)
			for n := 0; !reached && i.try(int(idle.Fd())) == nil; n++ { // else the store has swallowed it
				if n == failingCall {
					t.Fatal("a call failed, and no error was returned")
				}
			}
		})
		inNewThread(t, "reopen", func(t *testing.T) { wantWhole(t, s, acknowledged) })
		if !reached && call > 1 {
			t.Logf("%d calls failed in turn", call-1)
		}
	}
}

// inNewThread never unlocks, so that the thread ends with its count of calls.
func inNewThread(t *testing.T, name string, step func(*testing.T)) {
	if !t.Run(name, func(t *testing.T) {
		runtime.LockOSThread()
		step(t)
	}) {
		t.FailNow()
	}
}

// newTightStore has a file that must soon grow.
func newTightStore(t *testing.T, dir string) *Store {
	s, err := Open(dir)
	check(t, err)
	check(t, s.Create(&Batch{Settings: &Settings{}}))
	s.db.Load().AllocSize = 0
	check(t, s.view(func(tx reading) error { return os.Truncate(s.path, tx.Size()) }))
	return s
}

// work commits in each way that a server does, and goes on after an error.
func (i injection) work(t *testing.T, s *Store) (acknowledged uint64, failed bool) {
	commit := func(purge []string, effects ...EntryEffect) error {
		state := s.State()
		state.Revision++
		state.CSN = csnAt(state.Revision, 0)
		change := Change{Revision: state.Revision, CSN: state.CSN, UUID: testDocument}
		err := s.Commit(&Batch{Base: s.State().Revision, State: state, Entries: effects, Log: []Change{change}, Purge: purge})
		if err == nil {
			acknowledged = state.Revision
		}
		return err
	}
	entry := func(id uint64) EntryEffect {
		return EntryEffect{ID: id, Entry: &schema.Entry{}, IsNew: true, Flaw: strings.Repeat("x", 9000)}
	}
	for _, step := range []func() error{
		func() error { return commit(nil, entry(1), entry(2)) },
		func() error { return commit(nil, EntryEffect{ID: 1}) },
		func() error { return commit([]string{testDocument}) },
		s.Scrub,
		func() error {
			_, err := s.Trim(Retention{})
			return err
		},
	} {
		err := step()
		if err == nil {
			continue
		}
		failed = true
		if i.passes {
			check(t, step())
			continue
		}
		if commit(nil, entry(3)) == nil {
			t.Errorf("a write was acknowledged after: %v", err)
		}
		break
	}
	return acknowledged, failed
}

// wantWhole allows for the write that was in doubt.
func wantWhole(t *testing.T, closing *Store, acknowledged uint64) {
	check(t, closing.Close())
	s, err := Open(filepath.Dir(closing.path))
	check(t, err)
	var ids []uint64
	err = s.Entries(func(id uint64, _ string) error {
		ids = append(ids, id)
		return nil
	})
	_, unsound := s.Check()
	check(t, errors.Join(err, unsound, s.Close()))
	revision, byRevision := s.State().Revision, []string{"[]", "[1 2]", "[2]", "[2]"}
	if revision < acknowledged || revision > acknowledged+1 || fmt.Sprint(ids) != byRevision[revision] {
		t.Errorf("revision %d was acknowledged, and the store is at %d with the entries %v", acknowledged, revision, ids)
	}
}
