package e2e

import (
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/go-ldap/ldap/v3"
)

// consumerCutter relays connections to a provider, and cuts each once it has
// passed on as many of the provider's bytes as the limit says.
func consumerCutter(t *testing.T, provider string) (url string, limit *atomic.Int64) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	limit = new(atomic.Int64)
	relay := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", strings.TrimPrefix(provider, "ldap://"))
		if err != nil {
			return
		}
		go func() {
			defer upstream.Close()
			_, _ = io.Copy(upstream, client)
		}()
		_, _ = io.CopyN(client, upstream, limit.Load())
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return "ldap://" + listener.Addr().String(), limit
}

func TestConsumerCutInMidRefresh(t *testing.T) {
	for _, sessionLog := range []string{"", consumerSessionLog} {
		t.Run(fmt.Sprint("sessionlog=", sessionLog != ""), func(t *testing.T) {
			t.Parallel()
			p := consumerStartSlapd(t, sessionLog)
			many := func(prefix string) (ldif string) {
				for i := range 40 {
					ldif += consumerInstance(fmt.Sprint(prefix, i), consumerWeb)
				}
				return ldif
			}
			p.change(many("a"))
			url, limit := consumerCutter(t, p.url)
			limit.Store(5000)
			flags := consumerFlags(t, url)
			s := serve(t, flags...)
			s.consumerAwait("replica_failures_total", 2)
			if status, _ := httpGet(t, s.HTTP, "/readyz"); status != http.StatusServiceUnavailable {
				t.Fatalf("/readyz gave %d before the first refresh", status)
			}
			s.anonymous("ldapsearch", "", "-b", services).want(52)
			s.dig("web.muster.internal").want(0, "SERVFAIL")
			limit.Store(math.MaxInt64)
			s.consumerConverge(p, suffix)
			before := consumerDump(s.dialAdmin(), suffix)
			s.stop()

			p.change("dn: cn=a3," + consumerWeb + "\nchangetype: delete\n\n" + many("b"))
			limit.Store(5000)
			s = serveData(t, s.data, flags...)
			s.consumerAwait("replica_failures_total", 2)
			wantList(t, "the entries after a cut refresh", consumerDump(s.dialAdmin(), suffix), before...)
			s.dig("a3.web.muster.internal", "+short").want(0, "192.0.2.7")
			limit.Store(math.MaxInt64)
			s.consumerConverge(p, suffix)
			s.consumerWantMetric("replica_comparisons_total", 0) // so the cookie stayed
		})
	}
}

func TestConsumerPurgesNothingAtASizeLimit(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	p.change(consumerInstance("a", consumerWeb))
	s := consumerServe(t, []string{"--replicate-from", p.url, "--replicate-compare-interval", "200ms"})
	p.kill()
	p.configure("sizelimit unlimited", "sizelimit 2")
	p.launch()
	s.consumerAwaitLog("result 4")
	s.consumerConverge(p, suffix)
}

func TestConsumerLeavesASilentProvider(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	p.change(consumerInstance("a", consumerWeb))
	s := consumerServe(t, consumerFlags(t, p.url))
	check(t, p.cmd.Process.Signal(syscall.SIGSTOP))
	s.consumerAwaitLog("has been silent")
	s.consumerAwait("replica_lag_seconds", 3)
	s.dig("web.muster.internal", "+short").want(0, "192.0.2.7")
	check(t, p.cmd.Process.Signal(syscall.SIGCONT))
	p.change(consumerInstance("b", consumerWeb))
	s.consumerAwaitName("b.web", true)
}

func TestConsumerHealsAfterTheProviderIsRestored(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	p.change(consumerInstance("old", consumerWeb))
	file := p.dataFile()
	p.kill()
	backup := readFile(t, file)
	p.launch()
	p.change(consumerInstance("lost", consumerWeb))
	check(t, p.conn.Del(ldap.NewDelRequest("cn=old,"+consumerWeb, nil)))
	flags := consumerFlags(t, p.url)
	s := consumerServe(t, flags)
	s.stop()
	p.kill()
	check(t, os.WriteFile(file, []byte(backup), 0o600))
	p.launch()
	p.change(consumerInstance("new", consumerWeb)) // which makes the replica's cookie look sound

	s = serveData(t, s.data, append(flags, "--replicate-compare-interval", "300ms")...)
	s.consumerConverge(p, suffix)
	revision := s.consumerMetric("revision")
	s.consumerAwait("replica_comparisons_total", s.consumerMetric("replica_comparisons_total")+2)
	s.consumerWantMetric("revision", revision)
}

func TestConsumerReloadsWhenTheProviderHasANewServerID(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	p.change(consumerInstance("a", consumerWeb))
	flags := consumerFlags(t, p.url)
	s := consumerServe(t, flags)
	s.stop()
	p.kill()
	p.configure("serverID 1", "serverID 2")
	p.launch()
	p.change(consumerInstance("b", consumerWeb) + "dn: cn=a," + consumerWeb + "\nchangetype: delete\n\n")
	s = serveData(t, s.data, flags...)
	s.consumerConverge(p, suffix)
}

// consumerRestoredCopy returns a data directory made from a backup of the server.
func (s *server) consumerRestoredCopy() string {
	s.t.Helper()
	file, data := filepath.Join(s.t.TempDir(), "backup"), filepath.Join(s.t.TempDir(), "restored")
	s.muster("", "backup", file).want(0)
	run(s.t, "muster", "restore", file, "--data", data).want(0)
	return data
}

func TestConsumerFollowsARestoredMuster(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	p := serve(t, "--ldap", address, "--load", example)
	password := writeFile(t, "password", readFile(t, p.passwordFile()))
	s := consumerServe(t, []string{"--replicate-from", p.url(), "--replicate-bind-dn", adminDN, "--replicate-password-file", password})
	want, restored := consumerDump(p.dialAdmin(), suffix), p.consumerRestoredCopy()
	p.admin("ldapadd", consumerMove(consumerWeb, "cn=moved", services)+consumerMove(batchService, "cn=web", services)+consumerInstance("lost", consumerWeb)).want(0)
	s.consumerAwaitName("lost.web", true)
	p.stop()
	serveData(t, restored, "--ldap", address, "--admin-password-file", password)
	s.consumerAwaitDump(suffix, want, func(string) bool { return false })
}
