package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

// sidecarProcess is a running muster register.
type sidecarProcess struct {
	t       *testing.T
	cmd     *exec.Cmd
	logFile string
	exited  chan struct{}
}

func (s *server) sidecarCommand(args ...string) *exec.Cmd {
	return s.sidecarCommandVia(s.url(), args...)
}

// sidecarCommandVia keeps what the sidecar remembers beside the server's data.
func (s *server) sidecarCommandVia(url string, args ...string) *exec.Cmd {
	cmd := command(s.t, "muster", append([]string{"register", "--server", url, "--data", s.data}, args...)...)
	cmd.Env = append(cmd.Env, "XDG_STATE_HOME="+s.sidecarStateHome())
	return cmd
}

func (s *server) sidecarStateHome() string { return filepath.Join(filepath.Dir(s.data), "state") }

func (s *server) sidecar(args ...string) *sidecarProcess {
	s.t.Helper()
	return startSidecar(s.t, s.sidecarCommand(args...))
}

func startSidecar(t *testing.T, cmd *exec.Cmd) *sidecarProcess {
	t.Helper()
	p := &sidecarProcess{t: t, cmd: cmd, logFile: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.logFile)
	check(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	check(t, cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has the outcome
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have exited
		<-p.exited
		if t.Failed() || strings.Contains(p.log(), "DATA RACE") {
			t.Errorf("%s said:\n%s", cmd, p.log())
		}
	})
	return p
}

func (p *sidecarProcess) log() string { return readFile(p.t, p.logFile) }

func (p *sidecarProcess) awaitLog(text string) *sidecarProcess {
	p.t.Helper()
	testkit.WaitFor(p.t, "the sidecar to say "+text, func() bool { return strings.Contains(p.log(), text) })
	return p
}

func (p *sidecarProcess) wantSaid(text string, times int) {
	p.t.Helper()
	if got := strings.Count(p.log(), text); got != times {
		p.t.Fatalf("the sidecar said %q %d times, want %d", text, got, times)
	}
}

func (p *sidecarProcess) signal(signal syscall.Signal) *sidecarProcess {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(signal))
	return p
}

func (p *sidecarProcess) wantExit(code int, texts ...string) {
	p.t.Helper()
	<-p.exited
	outcome{p.t, p.cmd.String(), p.cmd.ProcessState.ExitCode(), "", p.log()}.want(code, texts...)
}

// sidecarServe starts a server that can be started again on its port.
func sidecarServe(t *testing.T, flags ...string) *server {
	t.Helper()
	return serve(t, append([]string{"--ldap", freeAddress(t)}, flags...)...)
}

func (s *server) sidecarServeAgain() *server { return serveData(s.t, s.data, "--ldap", s.LDAP) }

// sidecarDN takes a name such as i.web.alice.
func sidecarDN(instance string) string {
	name, service, _ := strings.Cut(instance, ".")
	return "cn=" + name + "," + sidecarServiceDN(service)
}

func sidecarServiceDN(service string) string {
	return "cn=" + strings.ReplaceAll(service, ".", ",ou=") + "," + services
}

func (s *server) sidecarAddService(name string, lines ...string) {
	s.t.Helper()
	s.muster(fmt.Sprintf("dn: %s\nobjectClass: musterService\n%s\n", sidecarServiceDN(name), strings.Join(lines, "\n")), "import", "-").want(0)
}

// sidecarRegistrar adds the account app, and returns the flags to bind as it.
func (s *server) sidecarRegistrar() (flags []string, passwordFile string) {
	s.t.Helper()
	passwordFile = writeFile(s.t, "password", "secret")
	s.muster("", "account", "add", "app", "--new-password-file", passwordFile).want(0)
	s.muster("", "grant", "registrar", "app", "ou=services").want(0)
	return []string{"--bind-dn", "app", "--password-file", passwordFile}, passwordFile
}

// sidecarObserver reads entries as the admin.
type sidecarObserver struct {
	t    *testing.T
	conn *ldap.Conn
}

func (s *server) sidecarObserver() sidecarObserver { return sidecarObserver{s.t, s.dialAdmin()} }

// valueAt joins the values by "|", and is empty if there is no entry.
func (o sidecarObserver) valueAt(dn, attribute string) string {
	o.t.Helper()
	found, err := o.conn.Search(&ldap.SearchRequest{BaseDN: dn, Filter: anyEntry, Attributes: []string{attribute}})
	if ldap.IsErrorWithCode(err, ldap.LDAPResultNoSuchObject) {
		return ""
	}
	check(o.t, err)
	return strings.Join(found.Entries[0].GetEqualFoldAttributeValues(attribute), "|")
}

// set replaces an attribute of a service.
func (o sidecarObserver) set(service, attribute string, values ...string) {
	o.t.Helper()
	request := ldap.NewModifyRequest(sidecarServiceDN(service), nil)
	request.Replace(attribute, values)
	check(o.t, o.conn.Modify(request))
}

func (o sidecarObserver) value(instance, attribute string) string {
	o.t.Helper()
	return o.valueAt(sidecarDN(instance), attribute)
}

func (o sidecarObserver) want(instance, attribute, want string) {
	o.t.Helper()
	if got := o.value(instance, attribute); got != want {
		o.t.Fatalf("%s has %s: %q, want %q", instance, attribute, got, want)
	}
}

func (o sidecarObserver) await(instance, attribute, want string) {
	o.t.Helper()
	testkit.WaitFor(o.t, fmt.Sprintf("%s to have %s: %q", instance, attribute, want), func() bool { return o.value(instance, attribute) == want })
}

func (o sidecarObserver) awaitServing(instances ...string) {
	o.t.Helper()
	for _, instance := range instances {
		o.await(instance, "musterServing", "TRUE")
	}
}

// outlastLease returns once a lease of that many seconds, begun now, has ended.
func (o sidecarObserver) outlastLease(seconds int) {
	o.t.Helper()
	request := ldap.NewAddRequest("cn=hourglass,"+configBase, nil)
	request.Attribute("objectClass", []string{"organizationalRole", "dynamicObject"})
	request.Attribute("entryTtl", []string{strconv.Itoa(seconds)})
	check(o.t, o.conn.Add(request))
	testkit.WaitFor(o.t, "a lease to end", func() bool { return !entryExists(o.t, o.conn, request.DN) })
}

// sidecarProgram is a command that notes each start, with its environment.
type sidecarProgram struct {
	t   *testing.T
	dir string
}

func newSidecarProgram(t *testing.T) sidecarProgram { return sidecarProgram{t, t.TempDir()} }

// args ends a sidecar's arguments. The script goes on with then.
func (p sidecarProgram) args(then string, before ...string) []string {
	return append(before, "--", "sh", "-c", `cd "$0"; env >env; echo $$ >>starts; `+then, p.dir)
}

const sidecarIdle = "exec sleep 300"

func (p sidecarProgram) file(name string) string {
	content, _ := os.ReadFile(filepath.Join(p.dir, name)) // it may not be there yet
	return string(content)
}

func (p sidecarProgram) starts() []string { return strings.Fields(p.file("starts")) }

// awaitStart returns the process ID of the start with that number, which must be the last.
func (p sidecarProgram) awaitStart(number int) string {
	p.t.Helper()
	testkit.WaitFor(p.t, fmt.Sprint("start ", number, " of the command"), func() bool { return len(p.starts()) >= number })
	p.wantStarts(number)
	return p.starts()[number-1]
}

func (p sidecarProgram) wantStarts(count int) {
	p.t.Helper()
	if starts := p.starts(); len(starts) != count {
		p.t.Fatalf("the command was started as %v, want %d starts", starts, count)
	}
}

// wantUndisturbed requires that the last of that many starts still runs.
func (p sidecarProgram) wantUndisturbed(starts int) {
	p.t.Helper()
	if pid := p.awaitStart(starts); !sidecarIsAlive(pid) {
		p.t.Fatalf("the command, process %s, was stopped", pid)
	}
}

func (p sidecarProgram) wantVariables(variables ...string) {
	p.t.Helper()
	for _, variable := range variables {
		if !strings.Contains("\n"+p.file("env"), "\n"+variable+"\n") {
			p.t.Fatalf("the command's environment lacks %s", variable)
		}
	}
}

// sidecarIsAlive counts a zombie as dead, since not every init reaps them.
func sidecarIsAlive(pid string) bool {
	if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	number, _ := strconv.Atoi(pid)
	return number > 0 && syscall.Kill(number, 0) == nil
}

func sidecarAwaitDeath(t *testing.T, pid string) {
	t.Helper()
	testkit.WaitFor(t, "process "+pid+" to end", func() bool { return !sidecarIsAlive(pid) })
}

// sidecarListen accepts connections on a loopback address, and returns the port.
func sidecarListen(t *testing.T, address string) (port string, listener net.Listener) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port, listener
}

// sidecarOutlast lets a time pass in which something must not happen.
func sidecarOutlast(duration time.Duration) { time.Sleep(duration) }
