package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

func TestSuperviseStaysStartingUntilItAnswers(t *testing.T) {
	t.Parallel()
	s := serve(t)
	o, address := s.sidecarObserver(), freeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	byPort, byCheck := newSidecarProgram(t), newSidecarProgram(t)
	openPort, _ := sidecarListen(t, "127.0.0.1:0")
	s.sidecarAddService("syslog", "musterProtocol: udp")
	s.sidecar(byPort.args(sidecarIdle, "web", "--name", "port", "--port", port)...)
	s.sidecar(byCheck.args(sidecarIdle, "web", "--name", "check", "--port", openPort, "--check", "tcp://:"+port+" interval=200ms")...)
	s.sidecar(newSidecarProgram(t).args(sidecarIdle, "syslog", "--name", "i", "--port", port)...)
	byPort.awaitStart(1)
	byCheck.awaitStart(1)
	o.awaitServing("i.syslog")
	o.outlastLease(1)
	o.want("port.web", "musterStatus", "starting")
	o.want("check.web", "musterStatus", "starting")
	sidecarListen(t, address)
	o.await("port.web", "musterStatus", "up")
	o.await("check.web", "musterStatus", "up")
}

func TestSuperviseDrainsBeforeItSignals(t *testing.T) {
	t.Parallel()
	s := serve(t, "--dns-ttl", "2s")
	o, program := s.sidecarObserver(), newSidecarProgram(t)
	p := s.sidecar(program.args(`trap 'echo >signalled; until test -e done; do sleep 0.1; done; exit 7' TERM
		trap 'echo >reloaded' HUP; echo >ready; while :; do sleep 0.1; done`, "web", "--name", "i", "--ttl", "4s", "--stop-timeout", "5m")...)
	testkit.WaitFor(t, "the traps", func() bool { return program.file("ready") != "" })
	o.awaitServing("i.web")
	uuid := o.value("i.web", "entryUUID")
	p.signal(syscall.SIGHUP)
	testkit.WaitFor(t, "SIGHUP to be passed on", func() bool { return program.file("reloaded") != "" })

	began := time.Now()
	p.signal(syscall.SIGTERM).awaitLog("draining for 4s")
	o.want("i.web", "musterStatus", "draining")
	testkit.WaitFor(t, "the signal", func() bool { return program.file("signalled") != "" })
	if waited := time.Since(began); waited < 4*time.Second {
		t.Fatalf("the command was signalled after %v, before the drain had ended", waited)
	}
	o.outlastLease(1)
	o.want("i.web", "entryUUID", uuid)
	check(t, os.WriteFile(filepath.Join(program.dir, "done"), nil, 0o600))
	p.wantExit(7, "deregistered")
	o.want("i.web", "cn", "")
}

func TestSuperviseCanBeHurried(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.sidecarAddService("web", "musterDnsTtl: 3600")
	o := s.sidecarObserver()
	p := s.sidecar(newSidecarProgram(t).args(sidecarIdle, "web", "--name", "i")...)
	alone := s.sidecar("web", "--name", "alone", "--drain", "1h")
	o.awaitServing("i.web", "alone.web")
	p.signal(syscall.SIGTERM).awaitLog("draining for 2h").signal(syscall.SIGTERM).wantExit(128+15, "deregistered")
	alone.signal(syscall.SIGTERM).awaitLog("draining for 1h")
	o.want("alone.web", "musterStatus", "draining")
	alone.signal(syscall.SIGTERM).wantExit(0, "deregistered")
}

func TestSuperviseLeavesNoProcessBehind(t *testing.T) {
	t.Parallel()
	s := serve(t)
	o := s.sidecarObserver()
	start := func(name, then string) (p *sidecarProcess, pids []string) {
		program := newSidecarProgram(t)
		p = s.sidecar(program.args(`trap '' TERM; sleep 300 & echo $! >>starts; `+then, "web", "--name", name, "--drain", "0s", "--stop-timeout", "200ms")...)
		program.awaitStart(2)
		return p, program.starts()
	}
	stubborn, pids := start("stubborn", "wait")
	stubborn.signal(syscall.SIGTERM).wantExit(128+9, "killing the command")

	quitter, more := start("quitter", "exit 42")
	quitter.wantExit(42)
	o.want("quitter.web", "cn", "")

	killed, rest := start("killed", "wait")
	o.awaitServing("killed.web")
	killed.signal(syscall.SIGKILL)
	for _, pid := range append(append(pids, more...), rest...) {
		sidecarAwaitDeath(t, pid)
	}
}

func TestSupervisePassesOnArgumentsAndStreams(t *testing.T) {
	t.Parallel()
	cmd := serve(t).sidecarCommand("web", "--", "sh", "-c", `cat; printf '[%s]' "$@"`, "sh", "a,b", "", "--port", "--", `c\,d $x`)
	if got := finish(t, cmd, "input").want(0).stdout; got != `input[a,b][][--port][--][c\,d $x]` {
		t.Fatalf("the command printed %q", got)
	}
}

func TestSuperviseBindings(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.muster("", "namespace", "add", "data").want(0)
	s.sidecarAddService("my-db.data", "musterRankBy: rank desc")
	s.sidecarAddService("web", "musterRequires: data", "musterRequires: cache scope=host")
	for _, args := range []string{
		"my-db.data --name a --address 192.0.2.1 --port 1 --metric rank=1", "my-db.data --name b --address 2001:db8::2 --port 2 --metric rank=2",
		"cache --name a --host there --address 192.0.2.3 --port 3", "cache --name c --host here --address 192.0.2.5 --port 5",
		"cache --name b --host here --address 192.0.2.4 --port 4",
	} {
		s.muster("", strings.Fields("register --static "+args)...).want(0)
	}
	program := newSidecarProgram(t)
	port, _ := sidecarListen(t, "127.0.0.1:0")
	cmd := s.sidecarCommand(program.args(sidecarIdle, "web", "--host", "here", "--password-file", s.passwordFile())...)
	cmd.Env = append(cmd.Env, "MUSTER_PORT="+port, "MUSTER_META=a=b", "MUSTER_SERVER="+s.url())
	startSidecar(t, cmd)
	program.awaitStart(1)
	program.wantVariables(
		"MUSTER_MY_DB_DATA_HOST=2001:db8::2", "MUSTER_MY_DB_DATA_PORT=2", "MUSTER_MY_DB_DATA_HOSTPORT=[2001:db8::2]:2",
		"MUSTER_MY_DB_DATA_HOSTPORTS=192.0.2.1:1,[2001:db8::2]:2", "MUSTER_CACHE_HOSTPORT=192.0.2.4:4", "MUSTER_CACHE_HOSTPORTS=192.0.2.4:4,192.0.2.5:5",
		"MUSTER_SELF_NAME=here", "MUSTER_SELF_PORT="+port, "MUSTER_SERVER="+s.url())
	for _, unwanted := range []string{"MUSTER_PORT=", "MUSTER_META=", readFile(t, s.passwordFile())} {
		if strings.Contains(program.file("env"), unwanted) {
			t.Errorf("the command's environment holds %q", unwanted)
		}
	}
}

func TestSuperviseStopsAfterTheGraceAndStartsAgain(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.sidecarAddService("web", "musterRequires: db")
	o, program := s.sidecarObserver(), newSidecarProgram(t)
	s.sidecar(program.args(sidecarIdle, "web", "--name", "i", "--grace", "1s")...).awaitLog("waiting for db")
	program.wantStarts(0)
	db := s.sidecar("db", "--port", "1")
	pid := program.awaitStart(1)
	o.awaitServing("i.web")
	incarnation := o.value("i.web", "musterIncarnation")

	began := time.Now()
	db.signal(syscall.SIGTERM).wantExit(0)
	sidecarAwaitDeath(t, pid)
	if waited := time.Since(began); waited < time.Second {
		t.Fatalf("the command was stopped after %v, within its grace", waited)
	}
	o.want("i.web", "musterStatus", "starting")
	s.sidecar("db", "--port", "2")
	program.awaitStart(2)
	program.wantVariables("MUSTER_DB_PORT=2")
	o.awaitServing("i.web")
	if o.value("i.web", "musterIncarnation") == incarnation {
		t.Fatal("the new process has the old incarnation")
	}
}

func TestSuperviseIgnoresOutagesAndItsOwnReturn(t *testing.T) {
	t.Parallel()
	s := sidecarServe(t)
	s.sidecarAddService("web", "musterRequires: db")
	program := newSidecarProgram(t)
	p := s.sidecar(program.args(sidecarIdle, "web", "--name", "i", "--ttl", "6s", "--grace", "1s", "--stagger", "0s")...).awaitLog("waiting for db")
	s.muster("", "register", "db", "--static").want(0)
	s.sidecarObserver().awaitServing("i.web")

	s.kill()
	p.awaitLog("unreachable")
	sidecarOutlast(2 * time.Second)
	s = s.sidecarServeAgain()
	p.awaitLog("reconnected")

	o := s.sidecarObserver()
	o.want("i.web", "musterGeneration", "1")
	check(t, o.conn.Del(ldap.NewDelRequest(sidecarDN("i.web"), nil)))
	o.awaitServing("i.web")
	o.want("i.web", "musterGeneration", "0")
	o.outlastLease(1)
	program.wantUndisturbed(1)

	// The generation now rises to what it was at the start.
	o.set("web", "musterRequires", "db min=2")
	s.muster("", "register", "db", "--static", "--name", "second").want(0)
	program.awaitStart(2)
}

func TestSuperviseAdviceOrdersOnlyTheFirstStart(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.muster("dn: ou=shop,"+services+"\nobjectClass: musterNamespace\nmusterRequires: logs scope=host advisory\n", "import", "-").want(0)
	s.sidecar("logs", "--host", "there").awaitLog("registered")
	o, patient, impatient := s.sidecarObserver(), newSidecarProgram(t), newSidecarProgram(t)
	s.sidecar(patient.args(sidecarIdle, "web.shop", "--name", "i", "--host", "here", "--grace", "1h", "--stagger", "0s")...).awaitLog("waiting for logs")
	s.sidecar(impatient.args(sidecarIdle, "api.shop", "--host", "here", "--grace", "1s", "--stagger", "0s")...).awaitLog("without logs")
	patient.wantStarts(0)

	logs := s.sidecar("logs", "--host", "here", "--port", "514")
	patient.awaitStart(1)
	patient.wantVariables("MUSTER_LOGS_HOSTPORTS=127.0.0.1:514")
	logs.signal(syscall.SIGTERM).wantExit(0)
	o.outlastLease(2)
	o.awaitServing("i.web.shop")
	patient.wantUndisturbed(1)
	impatient.wantUndisturbed(1)
}

func TestSuperviseRequirementsThatItMayNotRead(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.sidecarAddService("db")
	s.sidecarAddService("logs")
	s.sidecarAddService("web", "musterRequires: db", "musterRequires: logs advisory")
	account, _ := s.sidecarRegistrar()
	s.muster("", "revoke", "registrar", "app", "ou=services").want(0)
	s.muster("", "grant", "registrar", "app", "web").want(0)
	s.muster("", "close", "db").want(0)
	s.muster("", "close", "logs").want(0)
	program := newSidecarProgram(t)
	s.sidecar(program.args(sidecarIdle, append(account, "web", "--name", "i", "--grace", "1h")...)...).awaitLog("waiting for hidden.invalid")
	program.wantStarts(0)
	for _, service := range []string{"logs", "db"} {
		s.muster("", "register", service, "--static", "--port", "1").want(0)
	}
	program.awaitStart(1)
	s.sidecarObserver().awaitServing("i.web")
	if environment := program.file("env"); strings.Contains(environment, "MUSTER_DB_") || strings.Contains(environment, "MUSTER_HIDDEN_") {
		t.Fatal("the command has variables for a closed service")
	}
}

func TestSuperviseReapsOrphansAsTheFirstProcess(t *testing.T) {
	t.Parallel()
	isolate := []string{"--user", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if run(t, "unshare", append(isolate, "true")...).code != 0 {
		testkit.Missing(t, "a PID namespace")
	}
	// A zombie stays in /proc. The check's exit status must still reach the sidecar, as must the command's.
	s, program := serve(t), newSidecarProgram(t)
	inner := s.sidecarCommand(program.args(`
		for i in 1 2 3 4 5 6 7 8; do (true & echo $! >>orphans); done
		for pid in $(cat orphans); do while test -e /proc/$pid; do sleep 0.05; done; done
		echo $PPID >parent; until test -e done; do sleep 0.05; done; exit 7`,
		"web", "--name", "i", "--check-cmd", "true &", "--check-interval", "20ms", "--check-fall", "1")...)
	cmd := command(t, "unshare", append(isolate, inner.Args...)...)
	cmd.Env = inner.Env
	p := startSidecar(t, cmd)
	testkit.WaitFor(t, "process 1 to reap the orphans", func() bool { return program.file("parent") == "1\n" })
	s.sidecarObserver().awaitServing("i.web")
	check(t, os.WriteFile(filepath.Join(program.dir, "done"), nil, 0o600))
	p.wantExit(7, "deregistered")
	p.wantSaid("is down", 0)
}
