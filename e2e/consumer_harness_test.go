package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

const (
	consumerSessionLog = "syncprov-sessionlog 1000\n"
	consumerOutside    = "ou=outside," + suffix
	consumerWeb        = "cn=web," + services
	consumerSeed       = "dn: " + suffix + "\nobjectClass: domain\ndc: muster\n\n" +
		"dn: " + services + "\nobjectClass: organizationalUnit\nou: services\n\n" +
		"dn: " + consumerOutside + "\nobjectClass: organizationalUnit\nou: outside\n\n" +
		"dn: " + consumerWeb + "\nobjectClass: musterService\ncn: web\n\n"
)

// consumerSlapd is a provider that keeps its address through restarts.
type consumerSlapd struct {
	*slapd
	cmd  *exec.Cmd
	conn *ldap.Conn
}

func consumerStartSlapd(t *testing.T, more string) *consumerSlapd {
	t.Helper()
	p := &consumerSlapd{slapd: newSlapd(t, "index objectClass,entryUUID,entryCSN eq\noverlay syncprov\nsyncprov-checkpoint 1 1\n"+more)}
	p.configure("moduleload back_mdb", "moduleload back_mdb\nmoduleload syncprov\nserverID 1")
	p.url = "ldap://" + freeAddress(t)
	t.Cleanup(p.kill)
	p.launch()
	p.change(consumerSeed)
	return p
}

func (p *consumerSlapd) configure(old, replacement string) {
	p.t.Helper()
	check(p.t, os.WriteFile(p.config, []byte(strings.Replace(readFile(p.t, p.config), old, replacement, 1)), 0o600))
}

func (p *consumerSlapd) launch(moreURLs ...string) {
	p.t.Helper()
	p.cmd = command(p.t, "slapd", "-d", "0", "-f", p.config, "-h", strings.Join(append(moreURLs, p.url), " "))
	check(p.t, p.cmd.Start())
	testkit.WaitFor(p.t, "slapd", func() bool {
		var err error
		p.conn, err = ldap.DialURL(p.url)
		return err == nil
	})
	check(p.t, p.conn.Bind(adminDN, slapdPassword))
}

func (p *consumerSlapd) kill() {
	if p.conn != nil {
		_ = p.conn.Close()
	}
	_ = p.cmd.Process.Kill() // it may have ended already
	_ = p.cmd.Wait()
}

// change applies LDIF, in which a record without a changetype is an add.
func (p *consumerSlapd) change(ldif string) {
	p.t.Helper()
	finish(p.t, command(p.t, "ldapadd", "-x", "-H", p.url, "-D", adminDN, "-w", slapdPassword), ldif).want(0)
}

func consumerInstance(name, parent string, lines ...string) string {
	return fmt.Sprintf("dn: cn=%s,%s\nobjectClass: musterInstance\ncn: %[1]s\nipHostNumber: 192.0.2.7\n%[3]s\n\n", name, parent, strings.Join(lines, "\n"))
}

func consumerFlags(t *testing.T, url string, more ...string) []string {
	return append([]string{"--replicate-from", url, "--replicate-bind-dn", adminDN, "--replicate-password-file", writeFile(t, "password", slapdPassword)}, more...)
}

// consumerServe starts a replica on a new store, and waits until it follows.
func consumerServe(t *testing.T, flags []string) *server {
	t.Helper()
	s := serveData(t, filepath.Join(t.TempDir(), "data"), flags...)
	s.consumerAwaitState("following")
	return s
}

func (s *server) consumerMetric(name string) float64 {
	s.t.Helper()
	_, metrics := httpGet(s.t, s.HTTP, "/metrics")
	match := regexp.MustCompile(`(?m)^muster_` + regexp.QuoteMeta(name) + ` (.*)$`).FindStringSubmatch(metrics)
	if match == nil {
		s.t.Fatalf("there is no metric %s", name)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	check(s.t, err)
	return value
}

func (s *server) consumerAwait(metric string, least float64) {
	s.t.Helper()
	testkit.WaitFor(s.t, metric, func() bool { return s.consumerMetric(metric) >= least })
}

func (s *server) consumerAwaitState(state string) {
	s.t.Helper()
	s.consumerAwait(`replica_state{state="`+state+`"}`, 1)
}

func (s *server) consumerWantMetric(name string, want float64) {
	s.t.Helper()
	if got := s.consumerMetric(name); got != want {
		s.t.Fatalf("%s is %v, want %v\n%s", name, got, want, s.log())
	}
}

func (s *server) consumerAwaitName(name string, exists bool) {
	s.t.Helper()
	testkit.WaitFor(s.t, fmt.Sprintf("%s to resolve: %t", name, exists), func() bool { return s.resolves(name+".muster.internal.") == exists })
}

// consumerAdded matches the lines that a replica adds to slapd's entries.
var consumerAdded = regexp.MustCompile(`\| muster(Serving: .*|Reason: .*|Status: up|Weight: 100|Priority: 0|Protocol: tcp)$`)

// consumerDump has a sorted line for each value. It is nil if the search fails.
func consumerDump(conn *ldap.Conn, base string) (lines []string) {
	found, err := conn.Search(subtree(base, anyEntry, "*", "entryUUID", "structuralObjectClass",
		"createTimestamp", "creatorsName", "modifyTimestamp", "modifiersName"))
	if err != nil {
		return nil
	}
	for _, entry := range found.Entries {
		for _, attribute := range entry.Attributes {
			for _, value := range attribute.Values {
				lines = append(lines, entry.DN+" | "+attribute.Name+": "+value)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// consumerAwaitDump waits until the replica's dump, less the lines to skip, is the wanted one.
func (s *server) consumerAwaitDump(base string, want []string, skip func(string) bool) {
	s.t.Helper()
	if len(want) == 0 {
		s.t.Fatal("the provider's dump is empty")
	}
	s.consumerAwait("ready", 1)
	conn, got, same := s.dialAdmin(), []string(nil), false
	defer func() {
		if !same {
			s.t.Logf("missing: %q\nextra: %q\n%s", consumerWithout(want, got), consumerWithout(got, want), s.log())
		}
	}()
	testkit.WaitFor(s.t, "the dumps to agree", func() bool {
		got = slices.DeleteFunc(consumerDump(conn, base), skip)
		if same = slices.Equal(got, want); !same {
			time.Sleep(50 * time.Millisecond) // dumps would starve the replica
		}
		return same
	})
}

func consumerWithout(lines, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		_, found := slices.BinarySearch(sorted, line)
		return found
	})
}

func (s *server) consumerConverge(p *consumerSlapd, base string) {
	s.t.Helper()
	s.consumerAwaitDump(base, consumerDump(p.conn, base), consumerAdded.MatchString)
}

func (s *server) consumerAwaitLog(text string) {
	s.t.Helper()
	testkit.WaitFor(s.t, "the log to say "+text, func() bool { return strings.Contains(s.log(), text) })
}
