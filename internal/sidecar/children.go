package sidecar

import (
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
)

// children holds the processes that the sidecar started itself. The reaper cannot
// pick whom it collects, so it leaves their statuses here.
var children = struct {
	sync.Mutex
	statuses map[int]*syscall.WaitStatus
}{statuses: map[int]*syscall.WaitStatus{}}

// runChild runs cmd in a session of its own, and calls started once it runs.
// Its error is only that of starting.
func runChild(cmd *exec.Cmd, started func()) (syscall.WaitStatus, error) {
	runtime.LockOSThread() // Linux sends the death signal when the parent's thread ends
	defer runtime.UnlockOSThread()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = ownSession()
	}
	status := syscall.WaitStatus(1 << 8) // a failure, should nobody learn better
	children.Lock()
	err := cmd.Start()
	if err == nil {
		children.statuses[cmd.Process.Pid] = &status
	}
	children.Unlock()
	if err != nil {
		return 0, err
	}
	started()
	_ = cmd.Wait() // ProcessState has the outcome, unless the reaper came first

	children.Lock()
	defer children.Unlock()
	if children.statuses[cmd.Process.Pid] == &status { // else the ID is in use again
		delete(children.statuses, cmd.Process.Pid)
	}
	if cmd.ProcessState != nil {
		status, _ = cmd.ProcessState.Sys().(syscall.WaitStatus)
	}
	return status, nil
}

// reapOrphans does the duty of process 1, which inherits every orphan. It never returns.
func reapOrphans() {
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)
	for {
		if !reapOne() {
			<-deaths
		}
	}
}

func reapOne() (reaped bool) {
	children.Lock()
	defer children.Unlock()
	var status syscall.WaitStatus
	pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil) // it fails if there is no child
	if awaited := children.statuses[pid]; awaited != nil {
		*awaited = status
	}
	return pid > 0
}
