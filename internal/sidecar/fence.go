package sidecar

import (
	"sync"
	"syscall"
	"time"
)

// deadline is when a singleton's command must stop unless its lease is renewed.
// The zero value is none.
type deadline struct{ stopAt, killAt time.Time }

// fence ends a singleton's command before the lease can pass to another. The
// keeper moves the deadline. The kill waits for neither it nor the supervisor.
type fence struct {
	mu       sync.Mutex
	deadline deadline
	// command is nil while none runs, and so is tripped.
	command *process
	// tripped is closed when the command is due to stop, and stays so after a late renewal.
	tripped chan struct{}
	// disarm is nil while no timers run.
	disarm func()
}

func (f *fence) move(to deadline) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tripIfDue() // after a freeze, the timer may be later than the keeper
	if to != f.deadline {
		f.deadline = to
		f.rearm()
	}
}

// cover puts a command behind the fence, or with nil lets go of it.
func (f *fence) cover(command *process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.command, f.tripped = command, nil
	if command != nil {
		f.tripped = make(chan struct{})
	}
	f.rearm()
}

// overdue is ready once the command is due to stop.
func (f *fence) overdue() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tripIfDue()
	return f.tripped
}

// isDue reports whether a command may not run now.
func (f *fence) isDue() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.deadline.isDue()
}

func (d deadline) isDue() bool { return !d.stopAt.IsZero() && !time.Now().Before(d.stopAt) }

func (f *fence) tripIfDue() {
	if f.command != nil && f.deadline.isDue() && !isClosed(f.tripped) {
		close(f.tripped)
	}
}

func (f *fence) rearm() {
	if f.disarm != nil {
		defer f.disarm() // last, so that the command is never without an alarm
	}
	f.disarm = nil
	command := f.command
	if command == nil || f.deadline.stopAt.IsZero() {
		return
	}
	stop := time.AfterFunc(time.Until(f.deadline.stopAt), func() { f.overdue() })
	kill := time.AfterFunc(time.Until(f.deadline.killAt), func() { command.signalGroup(syscall.SIGKILL) })
	dismissAlarm := alarm(command.cmd.Process.Pid, time.Until(f.deadline.killAt))
	f.disarm = func() {
		stop.Stop()
		kill.Stop()
		dismissAlarm()
	}
}
