package cluster_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/muster/internal/testkit"
	dt "example.com/muster/internal/testkit/dbtest"
)

// fillDisk makes each later write to the node's open log fail with ENOSPC.
func (n *node) fillDisk() {
	n.t.Helper()
	full, err := os.OpenFile("/dev/full", os.O_RDWR, 0)
	testkit.Check(n.t, err)
	defer full.Close()
	descriptors, err := os.ReadDir("/proc/self/fd")
	testkit.Check(n.t, err)
	isOpen := false
	for _, descriptor := range descriptors {
		if path, _ := os.Readlink("/proc/self/fd/" + descriptor.Name()); strings.HasPrefix(path, filepath.Join(n.config.Data, "raft", "log.")) {
			fd, _ := strconv.Atoi(descriptor.Name())
			testkit.Check(n.t, unix.Dup3(int(full.Fd()), fd, unix.O_CLOEXEC))
			isOpen = true
		}
	}
	testkit.Equal(n.t, "the log is open", isOpen, true)
}

func TestANodeThatCannotWriteItsLogFails(t *testing.T) {
	t.Parallel()
	all := plan(t, 3).form()
	all[0].write(dt.Service(webDN))
	for _, role := range []string{"follower", "leader", "voter"} {
		leader, followers := all.roles()
		n, other := followers[0], followers[1]
		if role == "leader" {
			n = leader
		}
		n.fillDisk()
		if role == "voter" { // its first write is then of a new term
			leader.stop()
			leader.start()
		}
		other.write(instance("as-" + role))
		n.awaitReadiness("503")
		testkit.WantError(t, n.awaitFailure(), "cannot write the cluster's log")
		n.start()
		other.write(instance("after-" + role))
		all.awaitAgreement()
	}
}

func TestANodeThatCannotWriteASnapshotFails(t *testing.T) {
	t.Parallel()
	n := plan(t, 1).form()[0]
	snapshots := filepath.Join(n.config.Data, "raft", "snapshots")
	testkit.Check(t, os.RemoveAll(snapshots))
	testkit.Check(t, os.WriteFile(snapshots, nil, 0o600))
	for i := range 32 {
		_, _ = n.try(dt.Service("cn=s" + strconv.Itoa(i) + "," + dt.Services)) // it may have failed by now
	}
	testkit.WantError(t, n.awaitFailure(), "cannot write a snapshot")
}
