package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

func TestRegisterRenewsWithoutWritingAndLeaves(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.sidecarRegistrar()
	o := s.sidecarObserver()
	p := s.sidecar("Web", "--bind-dn", "app", "--password-file", writeFile(t, "password", "secret\n"), "--ttl", "4s",
		"--port", "8080", "--host", "Node_1.example.com", "--tag", "a", "--tag", "b", "--meta", "path=/a,b (c)*",
		"--endpoint", "jmx=tcp://:9010 scope=internal", "--weight", "0", "--priority", "2")
	const name = "node-1-example-com.web"
	o.awaitServing(name)
	for attribute, want := range map[string]string{
		"host": "Node_1.example.com", "ipHostNumber": "127.0.0.1", "musterPort": "8080", "musterTag": "a|b", "musterMeta": "path=/a,b (c)*",
		"musterEndpoint": "jmx=tcp://:9010 scope=internal", "musterWeight": "0", "musterPriority": "2",
	} {
		o.want(name, attribute, want)
	}
	csn := o.value(name, "entryCSN")
	o.outlastLease(5)
	o.want(name, "entryCSN", csn)

	p.signal(syscall.SIGTERM).wantExit(0, "deregistered "+name)
	p.wantSaid("draining", 0)
	o.want(name, "cn", "")
}

func TestRegisterTakesTheServicesLeaseUnlessGivenOne(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.sidecarAddService("web", "musterLease: 90000")
	o := s.sidecarObserver()
	s.sidecar("web", "--name", "default")
	s.sidecar("web", "--name", "given", "--ttl", "900s")
	o.awaitServing("default.web", "given.web")
	if a, b := o.value("default.web", "entryTtl"), o.value("given.web", "entryTtl"); len(a) != 5 || len(b) != 3 {
		t.Fatalf("the leases have %s and %s seconds left, want about 90000 and 900", a, b)
	}
	if host, _ := os.Hostname(); !strings.EqualFold(o.value("given.web", "host"), host) {
		t.Fatalf("the host is %q, want %q", o.value("given.web", "host"), host)
	}
}

func TestRegisterSurvivesTheServer(t *testing.T) {
	t.Parallel()
	s := sidecarServe(t)
	s.stop()
	p := s.sidecar("web", "--name", "i", "--ttl", "6s").awaitLog("unreachable")
	s = s.sidecarServeAgain()
	p.awaitLog("registered i.web")
	csn := s.sidecarObserver().value("i.web", "entryCSN")

	s.kill()
	s = s.sidecarServeAgain()
	p.awaitLog("reconnected")
	s.sidecarObserver().want("i.web", "entryCSN", csn)

	check(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	p.awaitLog("did not answer")
	check(t, s.cmd.Process.Signal(syscall.SIGCONT))
	testkit.WaitFor(t, "a second reconnection", func() bool { return strings.Count(p.log(), "reconnected") >= 2 })
	s.sidecarObserver().want("i.web", "entryCSN", csn)

	s.stop()
	p.signal(syscall.SIGTERM).wantExit(0, "stays until its lease ends")
}

func TestRegisterAgainAfterALostLease(t *testing.T) {
	t.Parallel()
	s := serve(t)
	o := s.sidecarObserver()
	p := s.sidecar("web", "--name", "i", "--ttl", "2s", "--metric", "load=1").awaitLog("registered")
	incarnation := o.value("i.web", "musterIncarnation")
	p.signal(syscall.SIGSTOP)
	o.await("i.web", "cn", "")
	check(t, o.conn.Del(ldap.NewDelRequest(sidecarServiceDN("web"), nil)))
	p.signal(syscall.SIGCONT)
	o.awaitServing("i.web")
	o.await("i.web", "musterIncarnation", incarnation)
	o.await("i.web", "musterMetric", "load=1")
}

func TestRegisterYieldsToANewerRegistration(t *testing.T) {
	t.Parallel()
	s := serve(t)
	o, program := s.sidecarObserver(), newSidecarProgram(t)
	old := s.sidecar(program.args(sidecarIdle, "web", "--name", "i")...)
	pid := program.awaitStart(1)
	uuid := o.value("i.web", "entryUUID")

	second := s.sidecar("web", "--name", "i", "--port", "2", "--ttl", "1h")
	old.wantExit(1, "a newer registration has taken the name")
	sidecarAwaitDeath(t, pid)
	o.want("i.web", "musterPort", "2")
	o.want("i.web", "entryUUID", uuid)

	// This one learns nothing before it is told to leave.
	third := s.sidecar("web", "--name", "i", "--port", "3", "--ttl", "6s").awaitLog("registered")
	second.signal(syscall.SIGTERM).wantExit(0)
	second.wantSaid("deregistered", 0)
	o.want("i.web", "musterPort", "3")

	// And this one learns it from a renewal.
	s.sidecar("web", "--name", "i", "--port", "4")
	third.wantExit(1, "a newer registration has taken the name")
	o.want("i.web", "musterPort", "4")
}

func TestRegisterWaitsForALock(t *testing.T) {
	t.Parallel()
	for lock, rival := range map[string][]string{"name": {"--name", "first", "--address", "127.0.0.2"}, "singleton": {"--name", "second"}} {
		t.Run(lock, func(t *testing.T) {
			t.Parallel()
			s := serve(t)
			s.sidecarAddService("cron", "musterMaxInstances: 1")
			o, program := s.sidecarObserver(), newSidecarProgram(t)
			holder := s.sidecar("cron", "--name", "first").awaitLog("registered")
			waiter := s.sidecar(program.args(sidecarIdle, append([]string{"cron"}, rival...)...)...).awaitLog("waiting to register")
			o.outlastLease(2)
			program.wantStarts(0)
			waiter.wantSaid("waiting to register", 1)

			holder.signal(syscall.SIGTERM).wantExit(0)
			program.awaitStart(1)
			o.awaitServing(rival[1] + ".cron")
		})
	}
}

func TestRegisterStopsItsCommandWhenItsLockIsTaken(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.sidecarAddService("cron", "musterMaxInstances: 1")
	o, program := s.sidecarObserver(), newSidecarProgram(t)
	first := s.sidecar(program.args(sidecarIdle, "cron", "--name", "first")...)
	pid := program.awaitStart(1)
	o.awaitServing("first.cron")
	first.signal(syscall.SIGSTOP)
	check(t, o.conn.Del(ldap.NewDelRequest(sidecarDN("first.cron"), nil)))
	second := s.sidecar("cron", "--name", "second").awaitLog("registered")
	first.signal(syscall.SIGCONT)
	sidecarAwaitDeath(t, pid)

	// Waiting to register again, it must not replace a namesake either.
	first.awaitLog("waiting to register").signal(syscall.SIGSTOP)
	second.signal(syscall.SIGTERM).wantExit(0)
	s.sidecar("cron", "--name", "first", "--port", "2").awaitLog("registered")
	first.signal(syscall.SIGCONT).wantExit(1, "a newer registration has taken the name")
	o.want("first.cron", "musterPort", "2")
	program.wantStarts(1)
}

func TestRegisterStatic(t *testing.T) {
	t.Parallel()
	s := serve(t)
	o := s.sidecarObserver()
	args := []string{"register", "db", "--static", "--name", "i", "--address", "192.0.2.1", "--port", "5432"}
	s.muster("", append(args, "--tag", "old", "--weight", "7")...).want(0, "registered i.db")
	o.want("i.db", "entryTtl", "")
	s.muster("", args...).want(0)
	o.want("i.db", "musterTag", "")
	o.want("i.db", "musterWeight", "100")
	csn := o.value("i.db", "entryCSN")
	s.muster("", args...).want(0)
	o.want("i.db", "entryCSN", csn)

	for _, c := range [][2]string{{"8001", "h.db"}, {"8002", "h-8002.db"}, {"8002", "h-8002.db"}, {"8001", "h.db"}} {
		s.muster("", "register", "db", "--static", "--host", "h", "--port", c[0]).want(0, "registered "+c[1])
		o.want(c[1], "musterPort", c[0])
		o.want("h.db", "musterPort", "8001")
	}

	s.sidecar("db", "--name", "leased").awaitLog("registered")
	s.muster("", "register", "db", "--static", "--name", "leased").want(1, "no static instance")
}

func TestRegisterStaticPublishesNothingOfTheCaller(t *testing.T) {
	t.Parallel()
	s := serve(t)
	o := s.sidecarObserver()
	for _, c := range []struct{ flag, value, name, host, address string }{
		{"--host", "db7.example.net", "db7-example-net", "db7.example.net", ""},
		{"--address", "192.0.2.7", "192-0-2-7", "", "192.0.2.7"},
		{"--address", "2001:db8::7", "2001-0db8-0000-0000-0000-0000-0000-0007", "", "2001:db8::7"},
	} {
		s.muster("", "register", "db", "--static", c.flag, c.value).want(0, "registered "+c.name+".db")
		o.want(c.name+".db", "host", c.host)
		o.want(c.name+".db", "ipHostNumber", c.address)
	}
	s.muster("", "register", "db", "--static", "--name", "here").want(0)
	o.want("here.db", "ipHostNumber", "127.0.0.1")
}

func TestRegisterTwoPortsOfOneHost(t *testing.T) {
	t.Parallel()
	s := serve(t)
	o := s.sidecarObserver()
	start := func(port string) *sidecarProcess { return s.sidecar("web", "--host", "h", "--port", port) }
	first := start("8001").awaitLog("registered h.web")
	second := start("8002")
	o.await("h-8002.web", "musterPort", "8002")
	o.want("h.web", "musterPort", "8001")

	// A restart replaces its own entry, even if the shorter name is free.
	uuid := o.value("h-8002.web", "entryUUID")
	second.signal(syscall.SIGKILL)
	first.signal(syscall.SIGTERM).wantExit(0, "deregistered h.web")
	check(t, os.RemoveAll(s.sidecarStateHome()))
	second = start("8002").awaitLog("registered h-8002.web")
	o.want("h-8002.web", "entryUUID", uuid)

	// The names last, or muster disable would take out the other one.
	second.signal(syscall.SIGTERM).wantExit(0)
	start("8002").awaitLog("registered h-8002.web")

	// One whose name is given to another port moves aside.
	program := newSidecarProgram(t)
	s.sidecar(program.args(sidecarIdle, "web", "--host", "h", "--port", "8001")...)
	program.awaitStart(1)
	s.sidecar("web", "--name", "h", "--port", "8003")
	o.await("h-8001.web", "musterPort", "8001")
	o.want("h.web", "musterPort", "8003")
	program.wantUndisturbed(1)
}

func TestRegisterManyPortsAtOnce(t *testing.T) {
	t.Parallel()
	s := serve(t)
	var all []*sidecarProcess
	for port := range 4 {
		all = append(all, s.sidecar("web", "--host", "h", "--port", fmt.Sprint(8001+port)))
	}
	for _, p := range all {
		p.awaitLog("registered")
	}
	if names := foundNames(t, s.dialAdmin(), services, "(objectClass=musterInstance)"); len(names) != len(all) {
		t.Fatalf("the instances are %v, want %d", names, len(all))
	}
}

func TestRegisterPrintsNoCredentials(t *testing.T) {
	t.Parallel()
	s := serve(t)
	for _, args := range [][]string{
		{"--check", "ftp://u:WORD@/"}, {"--check", "tcp://u:WORD@"}, {"--check", "redis://:WORD/x@"}, {"--check", "http:///?token=WORD rise=0"},
		{"--check", "http:// password=WORD"}, {"--check", "http://u WORD@"}, {"--check", "http://", "redis://:WORD@"},
		{"--check", "redis://:WORD@", "--check", "redis://:WORD@"},
		{"--endpoint", "amqp://u:WORD@:1"}, {"--endpoint", "a b=amqp://u:WORD@:1"}, {"--endpoint", "a=amqp://u:WORD@:port"},
		{"--endpoint", "amqp://u:WORD@:1/?a=b"}, {"--endpoint", "a=amqp://u:WORD/x@:1"}, {"--endpoint", "a=amqp://u:WORD%zz@:1"},
		{"--endpoint", "a=amqp://u:WORD@:1", "--endpoint", "a=amqp://u:WORD@:2"}, {"--endpoint", "a=amqp://u:WORD@:1", "--endpoint", "a=amqp://u:WORD@:1"},
		{"--endpoint", "a=amqp://u:x WORD@:1"}, {"--meta", "postgres://u:WORD@h"},
	} {
		got := finish(t, s.sidecarCommand(append([]string{"web", "--static"}, args...)...), "")
		if strings.Contains(got.stdout+got.stderr, "WORD") {
			t.Errorf("%q printed %s", args, got.stderr)
		}
	}
	finish(t, s.sidecarCommand("web", "--port", "1", "--endpoint", "a=amqp://u:WORD/x@:1"), "").want(1, "musterEndpoint", "must hold a URI").without("WORD")
	_, port, _ := net.SplitHostPort(freeAddress(t))
	s.sidecar("web", "--name", "i", "--port", port, "--check-locally", "--check", "http://u:WORD@/?token=WORD").awaitLog("is down").wantSaid("WORD", 0)
}

func TestRegisterRefusals(t *testing.T) {
	t.Parallel()
	s := serve(t)
	register := func(args ...string) outcome { return finish(t, s.sidecarCommand(args...), "") }
	for args, text := range map[string]string{
		"a,ou=b": "DNS label", "web --name a.b": "DNS label", "web --port 0": "--port", "web --port 70000": "--port",
		"web --ttl 1500ms": "whole seconds", "web --metric a=1e3": "key=NUMBER", "web --check ftp://": "schemes",
		"web --check-locally": "needs a --check", "web --static -- true": "--static", "web true": "after --",
		"web --host 192.0.2.1": "--address", "web --address nowhere": "--address", "web --grace=-1s": "negative",
	} {
		register(strings.Fields(args)...).want(2, text)
	}
	register("web", "--", filepath.Join(t.TempDir(), "absent")).want(1, "cannot run the command")
	register("web", "--bind-dn", "nobody").want(1, "--password-file")
	register("web", "--bind-dn", "nobody", "--password-file", writeFile(t, "password", "wrong")).want(1, "LDAP 49")
	run(t, "muster", "register", "web", "--server", s.url(), "--data", t.TempDir()).want(1, "give --bind-dn")
	register("web.nowhere").want(1, "namespace of web.nowhere")
	wantList(t, "the services", foundNames(t, s.dialAdmin(), services, "(objectClass=musterService)"))
	register("web", "--name", "leader").want(1, "leader", "LDAP 19")
}

func TestRegisterChecks(t *testing.T) {
	t.Parallel()
	s := serve(t)
	o := s.sidecarObserver()
	port, listener := sidecarListen(t, "127.0.0.1:0")
	const probe = "tcp:// interval=100ms timeout=30s"
	s.sidecar("web", "--name", "remote", "--port", port, "--check", probe)
	o.await("remote.web", "musterCheck", probe)

	s.sidecar("web", "--name", "local", "--port", port, "--check", probe, "--check-locally")
	o.awaitServing("local.web")
	o.want("local.web", "musterCheck", "")
	check(t, listener.Close())
	o.await("local.web", "musterStatus", "down")
	o.want("remote.web", "musterStatus", "up")
	sidecarListen(t, net.JoinHostPort("127.0.0.1", port))
	o.awaitServing("local.web")

	flag := filepath.Join(t.TempDir(), "healthy")
	p := s.sidecar("web", "--name", "script", "--check-cmd", "test -e '"+flag+"' || { echo unwell >&2; exit 3; }", "--check-interval", "100ms")
	o.await("script.web", "musterStatus", "down")
	p.awaitLog("exit status 3: unwell")
	check(t, os.WriteFile(flag, nil, 0o600))
	o.awaitServing("script.web")

	s.sidecar("web", "--name", "hung", "--check-cmd", "sleep 300", "--check-timeout", "100ms").awaitLog("did not finish")
	o.await("hung.web", "musterStatus", "down")
}

func sidecarReplaceFile(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.WriteFile(path+".new", []byte(content), 0o600))
	check(t, os.Rename(path+".new", path))
}

func TestRegisterMetrics(t *testing.T) {
	t.Parallel()
	s := serve(t)
	o, file := s.sidecarObserver(), writeFile(t, "metrics", "load=1\nqueue=2\n")
	p := s.sidecar("web", "--name", "i", "--metric", "cores=8", "--metric", "load=0", "--metric-cmd", "cat '"+file+"'", "--metric-interval", "100ms")
	o.await("i.web", "musterMetric", "cores=8|load=1|queue=2")
	csn := o.value("i.web", "entryCSN")
	for output, complaint := range map[string]string{"load=2\nqueue=many\n": "queue=many", "": "printed nothing", "a=1\na=2": "repeats"} {
		sidecarReplaceFile(t, file, output)
		p.awaitLog(complaint).wantSaid(complaint, 1)
	}
	o.want("i.web", "entryCSN", csn)
	sidecarReplaceFile(t, file, "load=-0.5\r\n")
	o.await("i.web", "musterMetric", "cores=8|load=-0.5")
}

func TestRegisterMetricsChooseTheLeader(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.sidecarAddService("db", "musterRankBy: lastModified desc, connections asc", "musterRankQuorum: 2")
	o := s.sidecarObserver()
	wantLeader := func(want string) {
		t.Helper()
		if got := o.valueAt(sidecarServiceDN("db"), "musterLeader"); got != want {
			t.Fatalf("the leader is %q, want %q", got, want)
		}
	}
	const huge = "34028236692093846346337460743176821145" // with one more digit, about 2^128
	startA := func() *sidecarProcess {
		defer o.awaitServing("a.db")
		return s.sidecar("db", "--name", "a", "--metric", "lastModified="+huge+"5", "--metric", "connections=10")
	}
	file := writeFile(t, "metrics", "")
	report := func(digit, connections int) {
		t.Helper()
		sidecarReplaceFile(t, file, fmt.Sprintf("lastModified=%s%d\nconnections=%d\n", huge, digit, connections))
		o.await("b.db", "musterMetric", fmt.Sprintf("connections=%d|lastModified=%s%d", connections, huge, digit))
	}
	startB := func() *sidecarProcess {
		return s.sidecar("db", "--name", "b", "--metric-cmd", "cat '"+file+"'", "--metric-interval", "100ms")
	}
	a, b := startA(), startB()
	o.awaitServing("b.db")
	wantLeader("")
	report(6, 99)
	wantLeader("b")
	report(4, 1)
	wantLeader("a")
	report(5, 9)
	wantLeader("b")
	report(5, 11)
	wantLeader("a")

	a.signal(syscall.SIGTERM).wantExit(0)
	b.signal(syscall.SIGTERM).wantExit(0)
	sidecarReplaceFile(t, file, "lastModified="+huge+"9\nconnections=50\n")
	startA()
	wantLeader("") // its data is older than what b is about to report
	startB()
	o.await("b.db", "musterMetric", "connections=50|lastModified="+huge+"9")
	wantLeader("b")
	s.dig("+short", "leader.db.muster.internal", "TXT").want(0, "instance=b")
}
