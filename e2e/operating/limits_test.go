package operating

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
	"example.com/muster/internal/testkit/harness"
)

func TestRequestLimits(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, "--max-anonymous-message", "2KiB", "--max-message", "8KiB", "--max-transaction", "16KiB",
		"--max-filter-depth", "8", "--max-filter-terms", "20", "--max-dn-length", "100")
	long := func(n int) string { return strings.Repeat("x", n) }
	nested := func(n int) string { return strings.Repeat("(!", n) + "(cn=x)" + strings.Repeat(")", n) }
	wide := func(n int) string { return "(|" + strings.Repeat("(cn=x)", n) + ")" }
	for _, limit := range []struct {
		flag         string
		dial         func() *ldap.Conn
		within, past *ldap.SearchRequest
	}{
		{"--max-anonymous-message", s.Dial, harness.Subtree(harness.ServicesDN, "(cn="+long(1800)+")"), harness.Subtree(harness.ServicesDN, "(cn="+long(2100)+")")},
		{"--max-message", s.DialAdmin, harness.Subtree(harness.ServicesDN, "(cn="+long(8000)+")"), harness.Subtree(harness.ServicesDN, "(cn="+long(8200)+")")},
		{"--max-filter-depth", s.Dial, harness.Subtree(harness.ServicesDN, nested(7)), harness.Subtree(harness.ServicesDN, nested(9))},
		{"--max-filter-terms", s.Dial, harness.Subtree(harness.ServicesDN, wide(19)), harness.Subtree(harness.ServicesDN, wide(21))},
		{"--max-dn-length", s.Dial, harness.Subtree(harness.ServicesDN, harness.AnyEntry), harness.Subtree("cn="+long(100)+","+harness.ServicesDN, harness.AnyEntry)},
	} {
		conn := limit.dial()
		_, err := conn.Search(limit.within)
		testkit.Check(t, err)
		if _, err = conn.Search(limit.past); err == nil || !strings.Contains(err.Error(), limit.flag) {
			t.Errorf("past %s: %v", limit.flag, err)
		}
		s.WantServing()
	}
	s.Muster(harness.ManyRoles(20, 1000), "import", "-").Want(1, "--max-transaction")
	harness.WantList(t, "after a refused import", harness.FoundNames(t, s.DialAdmin(), harness.ConfigDN, harness.AnyEntry), harness.ConfigDN)
	s.Anonymous("ldapsearch", "", "-LLL", "-b", harness.ServicesDN, "(cn="+long(100_000)+")").Want(11, "--max-anonymous-message")
}

func TestConnectionLimit(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, "--max-connections", "2")
	first, second := s.DialAdmin(), s.DialAdmin()
	third := dialWire(t, s.LDAP)
	third.wantResult(0, ldap.LDAPResultBusy, "--max-connections")
	third.wantClosed()
	testkit.Check(t, third.conn.Close())
	harness.ReadEntry(t, first, harness.ServicesDN)
	testkit.Check(t, second.Close())
	testkit.WaitFor(t, "a free place", func() bool { return s.Muster("", "ls").Code == 0 })
}

// A few admins never give way, so only a connection that counts as a lease's can.
func TestALeaseIsNotedUnderAnyNameOfItsClass(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, "--max-connections", "2")
	holder, _ := s.DialAdmin(), s.DialAdmin()
	const dynamicObject = "1.3.6.1.4.1.1466.101.119.2"
	add := ldap.NewAddRequest("cn=leased,"+harness.ConfigDN, nil)
	add.Attribute("objectClass", []string{"organizationalRole", dynamicObject})
	testkit.Check(t, holder.Add(add))
	harness.ReadEntry(t, s.DialAdmin(), add.DN)
}

func TestUnfinishedRequestTimesOut(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, "--io-timeout", "1s")
	idle, slow := s.Dial(), dialWire(t, s.LDAP)
	slow.write([]byte{tagSequence, 20, tagInteger})
	s.WantServing()
	slow.wantResult(0, ldap.LDAPResultAdminLimitExceeded, "--io-timeout")
	slow.wantClosed()
	harness.ReadEntry(t, idle, harness.ServicesDN)
}

// largeCount entries are more than the sockets between server and client hold,
// so a search of them runs for as long as its client does not read.
const largeCount = 150

func serveLarge(t *testing.T, flags ...string) *harness.Server {
	t.Helper()
	file := testkit.WriteFile(t, "large.ldif", strings.ReplaceAll(strings.ReplaceAll(harness.ManyRoles(largeCount, 100_000),
		"organizationalRole", "musterConfig\nmusterReader: cn=anyone"), "description:", "musterContent:"))
	return harness.Serve(t, append(flags, "--anonymous", "all", "--load", file)...)
}

// stall starts the large search as message 1, and reads its first entry alone.
func stall(s *harness.Server, timeLimit int64) *wire {
	s.T.Helper()
	w := dialWire(s.T, s.LDAP)
	w.search(1, harness.ConfigDN, ldap.ScopeSingleLevel, timeLimit)
	if first := w.read(); first.tag != tagEntry {
		s.T.Fatalf("the search began with %+v", first)
	}
	return w
}

func TestRunningSearch(t *testing.T) {
	t.Parallel()
	s := serveLarge(t)

	w := stall(s, 0)
	w.search(2, harness.ServicesDN, ldap.ScopeBaseObject, 0)
	w.wantResult(2, 0, "") // it overtakes
	w.wantResult(1, 0, "")

	w = stall(s, 0)
	w.abandon(2, 1)
	w.abandon(3, 999)
	w.bindAnonymously(4)
	if entries := w.wantResult(4, 0, ""); entries >= largeCount-1 {
		t.Errorf("an abandoned search sent all %d entries", largeCount)
	}
	w.search(5, harness.ServicesDN, ldap.ScopeBaseObject, 0)
	if entries := w.wantResult(5, 0, ""); entries != 1 {
		t.Errorf("the next search got %d entries", entries)
	}

	w = stall(s, 1)
	time.Sleep(time.Second) // the limit
	w.wantResult(1, ldap.LDAPResultTimeLimitExceeded, "time limit")

	stall(s, 0) // it must not keep the server from stopping
	s.Stop()
}

func TestOperationAndSnapshotLimits(t *testing.T) {
	t.Parallel()
	const timeout = 3 * time.Second
	s := serveLarge(t, "--max-operations", "1", "--snapshot-timeout", timeout.String())
	conn, paging, request := s.Dial(), ldap.NewControlPaging(1), harness.Subtree(harness.ConfigDN, harness.AnyEntry, "1.1")
	request.Controls = []ldap.Control{paging}
	page, err := conn.Search(request)
	testkit.Check(t, err)
	paging.SetCookie(ldap.FindControl(page.Controls, ldap.ControlTypePaging).(*ldap.ControlPaging).Cookie)

	w := stall(s, 0)
	w.search(2, harness.ServicesDN, ldap.ScopeBaseObject, 0)
	s.WantServing()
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
	harness.WantRefusal(t, err, ldap.LDAPResultAdminLimitExceeded, "--snapshot-timeout")
}

func TestClientThatDoesNotReadIsDropped(t *testing.T) {
	t.Parallel()
	s := serveLarge(t, "--io-timeout", "2s")
	stall(s, 0)
	testkit.WaitFor(t, "the connection to end", func() bool {
		_, metrics := harness.HTTPGet(t, s.HTTP, "/metrics")
		return strings.Contains(metrics, "\nmuster_ldap_connections 0\n")
	})
	s.WantServing()
}

func TestHistoryLimits(t *testing.T) {
	t.Parallel()
	const writes = 100
	servers := map[string]*harness.Server{}
	for _, flag := range []string{"--history-changes=10", "--history-size=2KiB", "--history-age=1ms"} {
		servers[flag] = harness.Serve(t, "--load", harness.ExampleFile, flag)
		conn := servers[flag].DialAdmin()
		for range writes / 2 {
			testkit.Check(t, conn.Add(harness.NewBatchInstance("brief", 0)))
			testkit.Check(t, conn.Del(ldap.NewDelRequest(harness.BatchInstanceDN("brief"), nil)))
		}
	}
	testkit.WaitFor(t, "the history to be trimmed", func() bool {
		// Trimming is periodic, and only a stopped server shows its log's length.
		time.Sleep(6 * time.Second)
		for flag, s := range servers {
			s.Stop()
			var report struct{ Revision, Changes int }
			testkit.Check(t, json.Unmarshal([]byte(harness.Run(t, "muster", "verify", "--json", "--data", s.Data).Want(0).Stdout), &report))
			if report.Revision > writes && report.Changes <= 10 {
				delete(servers, flag)
			} else {
				t.Logf("with %s: %+v", flag, report)
				servers[flag] = harness.ServeData(t, s.Data, flag)
			}
		}
		return len(servers) == 0
	})
}

func TestGarbageOnThePorts(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t)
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
			testkit.Check(t, err)
			_, err = io.WriteString(conn, garbage)
			testkit.Check(t, err)
			testkit.Check(t, conn.Close())
		}
	}
	s.WantServing()
}
