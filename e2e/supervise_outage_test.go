package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/muster/internal/testkit"
)

// sidecarStubborn notes SIGTERM and runs on.
const sidecarStubborn = `trap 'echo >signalled' TERM; echo >ready; while :; do sleep 0.05; done`

// startSuccessor starts a sidecar whose command notes the state of that process at its own start.
func (s *server) startSuccessor(pid string, args ...string) (*sidecarProcess, sidecarProgram) {
	program := newSidecarProgram(s.t)
	return s.sidecar(program.args("cat /proc/"+pid+"/stat >rival 2>&-; echo >looked; "+sidecarIdle, args...)...), program
}

func (p sidecarProgram) awaitFile(name string) {
	p.t.Helper()
	testkit.WaitFor(p.t, "the command to write "+name, func() bool { return p.file(name) != "" })
}

// wantStartedAlone is for the program of startSuccessor.
func (p sidecarProgram) wantStartedAlone() {
	p.t.Helper()
	p.awaitFile("looked")
	if state := p.file("rival"); state != "" && !strings.Contains(state, ") Z ") {
		p.t.Fatalf("two singletons ran at once; the first was %s", state)
	}
}

func TestSuperviseStopsASingletonBeforeItsLeaseEnds(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"cut", "silent", "late", "frozen", "revoked", "draining"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			s := serve(t)
			s.sidecarAddService("cron", "musterMaxInstances: 1")
			account, _ := s.sidecarRegistrar()
			proxy, program := newWatchProxy(s), newSidecarProgram(t)
			first := startSidecar(t, s.sidecarCommandVia(proxy.url, program.args(sidecarStubborn,
				append(account, "cron", "--name", "first", "--ttl", "3s", "--stop-timeout", "1h", "--drain", "1h")...)...))
			program.awaitFile("ready")
			s.sidecarObserver().awaitServing("first.cron")
			second, successor := s.startSuccessor(program.starts()[0], "cron", "--name", "second", "--ttl", "1s", "--drain", "0s")
			second.awaitLog("waiting to register")

			switch fault {
			case "draining":
				first.signal(syscall.SIGTERM).awaitLog("draining for")
				fallthrough
			case "cut":
				proxy.cutAt.Store(new(""))
			case "silent":
				proxy.down.Store(true)
				proxy.freezeAt.Store(new(""))
			case "late": // the lease runs while a renewal's answer is on its way
				proxy.lateBy.Store(int64(1500 * time.Millisecond))
			case "frozen":
				first.signal(syscall.SIGSTOP)
			case "revoked":
				s.muster("", "revoke", "registrar", "app", "ou=services").want(0)
			}
			successor.wantStartedAlone()
			if fault != "frozen" && program.file("signalled") == "" {
				t.Fatal("the command was killed without a SIGTERM")
			}
			if fault == "draining" {
				first.wantExit(128 + 9)
				return
			}

			proxy.down.Store(false)
			s.muster("", "grant", "registrar", "app", "ou=services").want(0)
			first.signal(syscall.SIGCONT).awaitLog("its lease").awaitLog("waiting to register")
			starts := len(program.starts())
			second.signal(syscall.SIGKILL)
			program.awaitStart(starts + 1)
		})
	}
}

func TestSuperviseASingletonWaitsForItsLivingNamesake(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.sidecarAddService("cron", "musterMaxInstances: 1")
	args, program := []string{"cron", "--name", "i", "--ttl", "1h"}, newSidecarProgram(t)
	first := s.sidecar(program.args(sidecarStubborn, args...)...)
	second, successor := s.startSuccessor(program.awaitStart(1), args...)
	testkit.WaitFor(t, "the second to wait, or start", func() bool {
		return strings.Contains(second.log(), "waiting to register") || successor.file("looked") != ""
	})
	successor.wantStarts(0)
	program.wantUndisturbed(1)

	// A dead one is replaced without waiting for its lease.
	first.signal(syscall.SIGKILL)
	successor.awaitStart(1)
	sidecarAwaitDeath(t, program.starts()[0])
}

func TestSuperviseRunsOnWhileItIsRefused(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.sidecarAddService("web", "musterMaxInstances: 2")
	account, passwordFile := s.sidecarRegistrar()
	o, program := s.sidecarObserver(), newSidecarProgram(t)
	p := s.sidecar(program.args(sidecarIdle, append(account, "web", "--name", "i", "--ttl", "1s")...)...)
	o.awaitServing("i.web")

	s.muster("", "account", "passwd", "app", "--new-password-file", writeFile(t, "password", "changed")).want(0)
	p.awaitLog("LDAP 49")
	o.await("i.web", "cn", "")
	sidecarReplaceFile(t, passwordFile, "changed")
	o.awaitServing("i.web")

	s.muster("", "revoke", "registrar", "app", "ou=services").want(0)
	p.awaitLog("LDAP 50")
	o.await("i.web", "cn", "")
	s.muster("", "grant", "registrar", "app", "ou=services").want(0)
	o.awaitServing("i.web")
	program.wantUndisturbed(1)
}

func TestSuperviseStartsByWhatItRemembers(t *testing.T) {
	t.Parallel()
	s := sidecarServe(t)
	s.muster("", "register", "db", "--static").want(0)
	s.sidecarAddService("advised", "musterRequires: db advisory")
	s.sidecarAddService("dependent", "musterRequires: db")
	programs := map[string]sidecarProgram{}
	start := func(service string, flags ...string) *sidecarProcess {
		programs[service] = newSidecarProgram(t)
		return s.sidecar(programs[service].args(sidecarIdle, append(flags, service, "--name", "i", "--ttl", "6s", "--drain", "0s", "--grace", "500ms")...)...)
	}
	o := s.sidecarObserver()
	for _, service := range []string{"free", "advised", "dependent", "limited"} {
		p := start(service)
		programs[service].awaitStart(1)
		if service == "limited" { // only since the start
			o.set(service, "musterMaxInstances", "3")
		}
		p.signal(syscall.SIGTERM).wantExit(128 + 15)
	}
	wrong := start("free", "--password-file", writeFile(t, "password", "wrong")).awaitLog("LDAP 49")
	programs["free"].awaitStart(1)
	wrong.signal(syscall.SIGTERM).wantExit(128 + 15)
	s.stop()

	for service, why := range map[string]string{"dependent": "has requirements", "limited": "musterMaxInstances", "unknown": "nothing is remembered"} {
		start(service).awaitLog(why)
	}
	start("free")
	start("advised")
	programs["free"].awaitStart(1)
	programs["advised"].awaitStart(1)
	for _, service := range []string{"dependent", "limited", "unknown"} {
		programs[service].wantStarts(0)
	}
	s = s.sidecarServeAgain()
	o = s.sidecarObserver()
	for service, program := range programs {
		o.awaitServing("i." + service)
		program.wantUndisturbed(1)
	}
}

func TestSuperviseYieldsIfWhatItRememberedHasChanged(t *testing.T) {
	t.Parallel()
	s := serve(t)
	proxy, program := newWatchProxy(s), newSidecarProgram(t)
	start := func(then string) *sidecarProcess {
		return startSidecar(t, s.sidecarCommandVia(proxy.url, program.args(then, "cron", "--name", "i", "--ttl", "3s", "--password-file", s.passwordFile())...))
	}
	start("true").wantExit(0)
	s.sidecarObserver().set("cron", "musterMaxInstances", "1")
	s.sidecar("cron", "--name", "holder").awaitLog("registered")
	proxy.down.Store(true)
	start(sidecarIdle)
	pid := program.awaitStart(2)
	proxy.down.Store(false)
	sidecarAwaitDeath(t, pid)
}

func TestSuperviseWithoutAPlaceToRemember(t *testing.T) {
	t.Parallel()
	s := serve(t)
	blocked := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(blocked, nil, 0o600))
	finish(t, s.sidecarCommand("web", "--state-dir", blocked, "--", "sh", "-c", "exit 7"), "").want(7, "--state-dir")
}
