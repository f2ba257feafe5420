package e2e

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

// wantServing fails the test unless new clients get answers.
func (s *server) wantServing() {
	s.t.Helper()
	if !entryExists(s.t, s.dial(), services) || !s.resolves("ns.muster.internal.") {
		s.t.Fatal("the server no longer answers")
	}
}

func TestRequestLimits(t *testing.T) {
	t.Parallel()
	s := serve(t, "--max-anonymous-message", "2KiB", "--max-message", "8KiB", "--max-transaction", "16KiB",
		"--max-filter-depth", "8", "--max-filter-terms", "20", "--max-dn-length", "100")
	long := func(n int) string { return strings.Repeat("x", n) }
	nested := func(n int) string { return strings.Repeat("(!", n) + "(cn=x)" + strings.Repeat(")", n) }
	wide := func(n int) string { return "(|" + strings.Repeat("(cn=x)", n) + ")" }
	for _, limit := range []struct {
		flag         string
		dial         func() *ldap.Conn
		within, past *ldap.SearchRequest
	}{
		{"--max-anonymous-message", s.dial, subtree(services, "(cn="+long(1800)+")"), subtree(services, "(cn="+long(2100)+")")},
		{"--max-message", s.dialAdmin, subtree(services, "(cn="+long(8000)+")"), subtree(services, "(cn="+long(8200)+")")},
		{"--max-filter-depth", s.dial, subtree(services, nested(7)), subtree(services, nested(9))},
		{"--max-filter-terms", s.dial, subtree(services, wide(19)), subtree(services, wide(21))},
		{"--max-dn-length", s.dial, subtree(services, anyEntry), subtree("cn="+long(100)+","+services, anyEntry)},
	} {
		conn := limit.dial()
		_, err := conn.Search(limit.within)
		check(t, err)
		if _, err = conn.Search(limit.past); err == nil || !strings.Contains(err.Error(), limit.flag) {
			t.Errorf("past %s: %v", limit.flag, err)
		}
		s.wantServing()
	}
	s.muster(manyRoles(20, 1000), "import", "-").want(1, "--max-transaction")
	wantList(t, "after a refused import", foundNames(t, s.dialAdmin(), configBase, anyEntry), configBase)
	s.anonymous("ldapsearch", "", "-LLL", "-b", services, "(cn="+long(100_000)+")").want(11, "--max-anonymous-message")
}

func TestConnectionLimit(t *testing.T) {
	t.Parallel()
	s := serve(t, "--max-connections", "2")
	first, second := s.dialAdmin(), s.dialAdmin()
	third := dialWire(t, s.LDAP)
	third.wantResult(0, ldap.LDAPResultBusy, "--max-connections")
	third.wantClosed()
	check(t, third.conn.Close())
	readEntry(t, first, services)
	check(t, second.Close())
	testkit.WaitFor(t, "a free place", func() bool { return s.muster("", "ls").code == 0 })
}

func TestUnfinishedRequestTimesOut(t *testing.T) {
	t.Parallel()
	s := serve(t, "--io-timeout", "1s")
	idle, slow := s.dial(), dialWire(t, s.LDAP)
	slow.write([]byte{tagSequence, 20, tagInteger})
	s.wantServing()
	slow.wantResult(0, ldap.LDAPResultAdminLimitExceeded, "--io-timeout")
	slow.wantClosed()
	readEntry(t, idle, services)
}

// largeCount entries are more than the sockets between server and client hold,
// so a search of them runs for as long as its client does not read.
const largeCount = 150

func serveLarge(t *testing.T, flags ...string) *server {
	t.Helper()
	file := writeFile(t, "large.ldif", strings.ReplaceAll(strings.ReplaceAll(manyRoles(largeCount, 100_000),
		"organizationalRole", "musterConfig\nmusterReader: cn=anyone"), "description:", "musterContent:"))
	return serve(t, append(flags, "--anonymous", "all", "--load", file)...)
}

// stall starts the large search as message 1, and reads its first entry alone.
func stall(s *server, timeLimit int64) *wire {
	s.t.Helper()
	w := dialWire(s.t, s.LDAP)
	w.search(1, configBase, ldap.ScopeSingleLevel, timeLimit)
	if first := w.read(); first.tag != tagEntry {
		s.t.Fatalf("the search began with %+v", first)
	}
	return w
}

func TestRunningSearch(t *testing.T) {
	t.Parallel()
	s := serveLarge(t)

	w := stall(s, 0)
	w.search(2, services, ldap.ScopeBaseObject, 0)
	w.wantResult(2, 0, "") // it overtakes
	w.wantResult(1, 0, "")

	w = stall(s, 0)
	w.abandon(2, 1)
	w.abandon(3, 999)
	w.bindAnonymously(4)
	if entries := w.wantResult(4, 0, ""); entries >= largeCount-1 {
		t.Errorf("an abandoned search sent all %d entries", largeCount)
	}
	w.search(5, services, ldap.ScopeBaseObject, 0)
	if entries := w.wantResult(5, 0, ""); entries != 1 {
		t.Errorf("the next search got %d entries", entries)
	}

	w = stall(s, 1)
	time.Sleep(time.Second) // the limit
	w.wantResult(1, ldap.LDAPResultTimeLimitExceeded, "time limit")

	stall(s, 0) // it must not keep the server from stopping
	s.stop()
}

func TestOperationAndSnapshotLimits(t *testing.T) {
	t.Parallel()
	const timeout = 3 * time.Second
	s := serveLarge(t, "--max-operations", "1", "--snapshot-timeout", timeout.String())
	conn, paging, request := s.dial(), ldap.NewControlPaging(1), subtree(configBase, anyEntry, "1.1")
	request.Controls = []ldap.Control{paging}
	page, err := conn.Search(request)
	check(t, err)
	paging.SetCookie(ldap.FindControl(page.Controls, ldap.ControlTypePaging).(*ldap.ControlPaging).Cookie)

	w := stall(s, 0)
	w.search(2, services, ldap.ScopeBaseObject, 0)
	s.wantServing()
	time.Sleep(timeout)
	results := map[int64]wireMessage{}
	for range 2 {
		message, _ := w.result()
		results[message.id] = message
	}
	if got := results[1]; got.code != ldap.LDAPResultAdminLimitExceeded || !strings.Contains(got.text, "--snapshot-timeout") {
		t.Errorf("the slow reader got %+v", got)
	}
	if got := results[2]; got.code != ldap.LDAPResultBusy || !strings.Contains(got.text, "--max-operations") {
		t.Errorf("the second operation got %+v", got)
	}
	_, err = conn.Search(request)
	wantRefusal(t, err, ldap.LDAPResultAdminLimitExceeded, "--snapshot-timeout")
}

func TestClientThatDoesNotReadIsDropped(t *testing.T) {
	t.Parallel()
	s := serveLarge(t, "--io-timeout", "2s")
	stall(s, 0)
	testkit.WaitFor(t, "the connection to end", func() bool {
		_, metrics := httpGet(t, s.HTTP, "/metrics")
		return strings.Contains(metrics, "\nmuster_ldap_connections 0\n")
	})
	s.wantServing()
}

func TestHistoryLimits(t *testing.T) {
	t.Parallel()
	const writes = 100
	servers := map[string]*server{}
	for _, flag := range []string{"--history-changes=10", "--history-size=2KiB", "--history-age=1ms"} {
		servers[flag] = serve(t, "--load", example, flag)
		conn := servers[flag].dialAdmin()
		for range writes / 2 {
			check(t, conn.Add(newInstance("brief", 0)))
			check(t, conn.Del(ldap.NewDelRequest(batchInstance("brief"), nil)))
		}
	}
	testkit.WaitFor(t, "the history to be trimmed", func() bool {
		// Trimming is periodic, and only a stopped server shows its log's length.
		time.Sleep(6 * time.Second)
		for flag, s := range servers {
			s.stop()
			var report struct{ Revision, Changes int }
			check(t, json.Unmarshal([]byte(run(t, "muster", "verify", "--json", "--data", s.data).want(0).stdout), &report))
			if report.Revision > writes && report.Changes <= 10 {
				delete(servers, flag)
			} else {
				t.Logf("with %s: %+v", flag, report)
				servers[flag] = serveData(t, s.data, flag)
			}
		}
		return len(servers) == 0
	})
}

func TestGarbageOnThePorts(t *testing.T) {
	t.Parallel()
	s := serve(t)
	samples := []string{"GET / HTTP/1.1\r\n\r\n", "\x30\x80\x00\x00", "\x30\x84\xff\xff\xff\xff", "\x30\x03\x02\x01\x01", "\x30\x00"}
	for _, garbage := range samples {
		w := dialWire(t, s.LDAP)
		w.write([]byte(garbage))
		if notice := w.read(); notice.id != 0 || notice.code == 0 || notice.text == "" {
			t.Errorf("%q got %+v, want a notice of disconnection", garbage, notice)
		}
		w.wantClosed()
	}
	random := rand.NewChaCha8([32]byte{})
	for size := range 60 {
		noise := make([]byte, 1+size)
		_, _ = random.Read(noise) // it cannot fail
		samples = append(samples, string(noise), string([]byte{tagSequence, byte(len(noise))})+string(noise), string([]byte{0, byte(len(noise))})+string(noise))
	}
	for _, garbage := range samples {
		for _, port := range [][2]string{{"tcp", s.LDAP}, {"tcp", s.DNS}, {"udp", s.DNS}} {
			conn, err := net.Dial(port[0], port[1])
			check(t, err)
			_, err = io.WriteString(conn, garbage)
			check(t, err)
			check(t, conn.Close())
		}
	}
	s.wantServing()
}
