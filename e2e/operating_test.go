package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

func httpGet(t *testing.T, address, path string) (status int, body string) {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address + path)
	check(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(content)
}

// wantNoStart fails the test unless a server exits with code and says each text.
func wantNoStart(t *testing.T, data string, flags []string, code int, texts ...string) {
	t.Helper()
	s := launch(t, data, flags...)
	testkit.WaitFor(t, "the server to give up", s.hasExited)
	outcome{t: t, line: s.cmd.String(), code: s.cmd.ProcessState.ExitCode(), stderr: s.log()}.want(code, texts...)
}

func TestDataOrPortInUse(t *testing.T) {
	t.Parallel()
	s := serve(t)
	wantNoStart(t, s.data, nil, 1, s.data, "in use")
	run(t, "muster", "verify", "--data", s.data).want(1, "in use")
	data := t.TempDir()
	for flag, address := range map[string]string{"--ldap": s.LDAP, "--dns": s.DNS, "--http": s.HTTP} {
		wantNoStart(t, data, []string{flag, address, "--load", example}, 1, flag+" "+address, "in use")
	}
	s.wantServing()
	// The failed starts must not have used up the one chance to --load.
	readEntry(t, serveData(t, data, "--load", example).dial(), webService)
}

// loadingServer is held in its --load until the returned pipe is closed.
// It has to be told its ports, so tests that use it do not run beside others.
func loadingServer(t *testing.T) (*server, *os.File) {
	t.Helper()
	fifo := filepath.Join(t.TempDir(), "slow.ldif")
	check(t, syscall.Mkfifo(fifo, 0o600))
	at := addresses{LDAP: freeAddress(t), DNS: freeAddress(t), HTTP: freeAddress(t)}
	s := launch(t, t.TempDir(), "--load", fifo, "--ldap", at.LDAP, "--dns", at.DNS, "--http", at.HTTP)
	s.addresses = at
	var pipe *os.File
	testkit.WaitFor(t, "the server to open its file", func() bool {
		pipe, _ = os.OpenFile(fifo, os.O_WRONLY|syscall.O_NONBLOCK, 0) // it fails until there is a reader
		return pipe != nil || s.hasExited()
	})
	if pipe == nil {
		t.Fatal(s.log())
	}
	t.Cleanup(func() { _ = pipe.Close() })
	_, err := pipe.WriteString(readFile(t, example))
	check(t, err)
	return s, pipe
}

func TestWhileLoading(t *testing.T) {
	s, pipe := loadingServer(t)
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/metrics": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		if got, _ := httpGet(t, s.HTTP, path); got != want {
			t.Errorf("%s answers %d, want %d", path, got, want)
		}
	}
	conn := s.dial()
	_, err := conn.Search(subtree(services, anyEntry))
	wantRefusal(t, err, ldap.LDAPResultUnavailable, "")
	wantRefusal(t, conn.Bind(adminDN, readFile(t, s.passwordFile())), ldap.LDAPResultUnavailable, "")
	_, err = s.goResolver().LookupNetIP(t.Context(), "ip4", "web.muster.internal.")
	// Go calls SERVFAIL, and no other code, temporary.
	if fault, ok := errors.AsType[*net.DNSError](err); !ok || !fault.IsTemporary || fault.Err != "server misbehaving" {
		t.Errorf("DNS gave %v, want SERVFAIL", err)
	}

	check(t, pipe.Close())
	s.awaitReady()
	if got, _ := httpGet(t, s.HTTP, "/readyz"); got != http.StatusOK || !entryExists(t, conn, webService) || !s.resolves("web.muster.internal.") {
		t.Errorf("the loaded data is not served; /readyz answers %d", got)
	}
	s.stop()
}

func TestKilledLoadLeavesNothing(t *testing.T) {
	s, _ := loadingServer(t)
	s.kill()
	conn := serveData(t, s.data, "--load", writeFile(t, "other.ldif", roleLDIF("other"))).dialAdmin()
	wantList(t, "services", foundNames(t, conn, services, anyEntry), services)
	readEntry(t, conn, "cn=other,"+configBase)
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", example)
	conn := s.dialAdmin()
	check(t, conn.Add(newInstance("one", 60)))
	wantRefusal(t, conn.Add(newInstance("one", 60)), ldap.LDAPResultEntryAlreadyExists, "")
	s.resolves("absent.muster.internal.")
	_, metrics := httpGet(t, s.HTTP, "/metrics")
	for _, line := range []string{
		"ready 1", "services 4", "instances 6", "instances_serving 5", "leases 1", "ldap_connections 1",
		`ldap_operations_total{code="68",operation="add"} 1`, `dns_replies_total{rcode="NXDOMAIN"} 1`,
	} {
		if !strings.Contains(metrics, "\nmuster_"+line+"\n") {
			t.Errorf("no muster_%s in:\n%s", line, metrics)
		}
	}
}

func TestSIGTERMTellsClientsAndKeepsTheData(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", example)
	check(t, s.cmd.Process.Signal(syscall.SIGHUP))
	check(t, s.dialAdmin().Add(newInstance("one", 0)))
	before, password := s.muster("", "export").want(0).stdout, readFile(t, s.passwordFile())
	w := dialWire(t, s.LDAP)
	w.bindAnonymously(1)
	w.wantResult(1, 0, "")
	s.stop()
	w.wantResult(0, ldap.LDAPResultUnavailable, "shutting down")

	s = serveData(t, s.data, "--load", writeFile(t, "late.ldif", roleLDIF("late")))
	if !strings.Contains(s.log(), "--load is skipped") || readFile(t, s.passwordFile()) != password {
		t.Errorf("the restart changed the password, or gave no notice:\n%s", s.log())
	}
	wantSameText(t, s.muster("", "export").want(0).stdout, before)
}

func TestDataIsPrivate(t *testing.T) {
	t.Parallel()
	s := serve(t)
	files, err := filepath.Glob(filepath.Join(s.data, "*"))
	check(t, err)
	for _, path := range append(files, s.data) {
		info, err := os.Stat(path)
		check(t, err)
		if mode := info.Mode().String(); mode != "-rw-------" && mode != "drwx------" {
			t.Errorf("%s has the mode %s", path, mode)
		}
	}
	if password := readFile(t, s.passwordFile()); len(password) < 20 || strings.Contains(s.log()+readFile(t, s.outFile), password) {
		t.Errorf("the password %q is short, or was printed", password)
	}
}

func TestGreetingWorksWhenPasted(t *testing.T) {
	t.Parallel()
	testkit.Program(t, "ldapsearch")
	testkit.Program(t, "dig")
	for _, flags := range [][]string{
		nil, {"--anonymous", "none"},
		{"--anonymous", "none", "--suffix", "o=Ann's Tea Shop,c=GB", "--zone", "tea.internal"},
		{"--anonymous", "none", "--admin-password-file", writeFile(t, "my password", "typed by hand\n")},
	} {
		s := serveData(t, filepath.Join(t.TempDir(), "my data"), flags...)
		testkit.WaitFor(t, "the greeting", func() bool { return strings.Contains(readFile(t, s.outFile), "Try:") })
		greeting := readFile(t, s.outFile)
		outcome{t: t, line: "serve", stdout: greeting}.want(0, s.LDAP, s.DNS, s.HTTP, "  ldapsearch ", "  dig ")
		_, lines, _ := strings.Cut(greeting, "Try:")
		_, port, _ := net.SplitHostPort(s.LDAP)
		run(t, "sh", "-ec", lines).want(0, "dn: ou=services,", "NOERROR", " "+port+" n1.ns.")
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	if run(t, "mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk).code != 0 {
		testkit.Missing(t, "the right to mount a tmpfs")
	}
	t.Cleanup(func() { run(t, "umount", "-l", disk).want(0) })
	s := serveData(t, filepath.Join(disk, "data"), "--load", example)
	conn, ballast := s.dialAdmin(), filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 8<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	var name string
	var err error
	for i := 0; err == nil && i < 10_000; i++ { // the store has free pages of its own
		name = fmt.Sprint("i", i)
		err = conn.Add(newInstance(name, 0))
	}
	if err == nil || !strings.Contains(err.Error(), "no space left") {
		t.Fatalf("a write to a full disk: %v", err)
	}
	s.wantServing()
	if entryExists(t, conn, batchInstance(name)) || s.resolves(name+"."+batchName) {
		t.Fatal("the failed write shows")
	}
	check(t, os.Remove(ballast))
	check(t, conn.Add(newInstance(name, 0)))
}

func TestVerifyFindsDamage(t *testing.T) {
	t.Parallel()
	absent := filepath.Join(t.TempDir(), "absent")
	run(t, "muster", "verify", "--data", absent).want(1, absent)
	if _, err := os.Stat(absent); err == nil {
		t.Error("verify made a data directory")
	}
	s := serve(t, "--load", example)
	s.stop()
	run(t, "muster", "verify", "--data", s.data).want(0, "19 entries")
	files, err := filepath.Glob(filepath.Join(s.data, "*"))
	check(t, err)
	for _, path := range files {
		check(t, os.WriteFile(path, []byte(strings.ReplaceAll(readFile(t, path), "Shop front", "Ship front")), 0o600))
	}
	run(t, "muster", "verify", "--data", s.data).want(1, "checksum")
	wantNoStart(t, s.data, nil, 1, "checksum")
}
