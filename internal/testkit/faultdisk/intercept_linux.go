package faultdisk

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/muster/internal/testkit"
)

const isChild = "FAULTDISK_CHILD"

// Isolate runs the test again in a process of its own, since a filter cannot be taken off. It reports whether this is that one.
func Isolate(t *testing.T) bool {
	t.Helper()
	testkit.SkipIfShort(t, "it opens hundreds of stores")
	if os.Getenv(isChild) != "" {
		intercept(t)
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=5m", "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), isChild+"=1", "TMPDIR=/dev/shm", "GOGC=800")
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	testkit.Check(t, err)
	if !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		testkit.Missing(t, "seccomp's user notification")
	}
	return false
}

// These are struct seccomp_notif and struct seccomp_notif_resp.
type (
	notification struct {
		id        uint64
		_, _      uint32
		call      int32
		_         uint32
		_         uint64
		arguments [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
)

var calls = map[int32]Call{unix.SYS_PWRITE64: Write, unix.SYS_FTRUNCATE: Grow, unix.SYS_FSYNC: Sync, unix.SYS_FDATASYNC: Sync}

// watched is the disk that gets the calls, or nil.
var watched atomic.Pointer[Disk]

func intercept(t *testing.T) {
	t.Helper()
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // loads the call's number
	for number := range calls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(number), Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	testkit.Check(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := syscall.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		t.Skip("cannot filter system calls:", errno)
	}
	go supervise(listener)
}

func supervise(listener uintptr) {
	for {
		var n notification
		if _, _, errno := syscall.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n))); errno != 0 {
			continue // a signal came first, and the call is made again
		}
		r, call := response{id: n.id}, calls[n.call]
		if d := watched.Load(); d != nil {
			r.errno = -int32(d.take(call, int(n.arguments[0]), int(n.arguments[3]), int(n.arguments[2])))
		}
		if r.errno == 0 && call != Sync { // a Disk's syncs are its own, and no other is needed
			r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		}
		_, _, _ = syscall.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&r))) // it fails only for a caller that is gone
	}
}
