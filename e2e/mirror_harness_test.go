package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

// mirror is a slapd that consumes from Muster, and can be killed and started again.
type mirror struct {
	*slapd
	cmd *exec.Cmd
	// base and filter are what it copies; localBase is where it keeps that.
	base, filter, localBase string
	// reader is whom it binds as; the password is the name.
	reader string
	// restamped is set if it gets newer entryCSNs than Muster's, even as a replicator.
	restamped bool
}

// syncrepl returns the directive that copies from the server.
func (m *mirror) syncrepl(s *server, mode string) string {
	return fmt.Sprintf(`syncrepl rid=001 provider=%s %s retry="1 +" searchbase="%s" filter="%s" bindmethod=simple binddn="%s" credentials=%s`,
		s.url(), mode, m.base, m.filter, accountDN(m.reader), m.reader)
}

const (
	mirrorPersist = "type=refreshAndPersist schemachecking=on"
	mirrorPoll    = "type=refreshOnly interval=00:00:00:01 schemachecking=on"
	mirrorIndex   = "index objectClass,entryUUID,entryCSN eq\n"
)

func newMirror(s *server, m mirror, mode string) *mirror {
	s.t.Helper()
	m.base, m.filter, m.reader = cmp.Or(m.base, suffix), cmp.Or(m.filter, "(objectClass=*)"), cmp.Or(m.reader, "mirror")
	m.localBase = m.base
	m.slapd = newSlapd(s.t, mirrorIndex+m.syncrepl(s, mode))
	return &m
}

func (m *mirror) run(configFlags ...string) *mirror {
	m.t.Helper()
	return m.runAt("ldap://"+freeAddress(m.t), configFlags...)
}

func (m *mirror) runAt(url string, configFlags ...string) *mirror {
	m.t.Helper()
	if configFlags == nil {
		configFlags = []string{"-f", m.config}
	}
	m.url = url
	m.cmd = command(m.t, "slapd", append([]string{"-d", "0", "-h", m.url}, configFlags...)...)
	check(m.t, m.cmd.Start())
	m.t.Cleanup(m.kill)
	return m
}

func (m *mirror) kill() {
	if m.cmd.ProcessState == nil {
		_ = m.cmd.Process.Kill() // it may have ended by itself, which awaiting it then shows
		_ = m.cmd.Wait()
	}
}

// mirrorDump lists every value that a copy must share, one to a line.
func mirrorDump(conn *ldap.Conn, base, filter string, attributes ...string) (string, error) {
	found, err := conn.Search(subtree(base, filter, attributes...))
	if err != nil {
		return "", err
	}
	var lines []string
	for _, entry := range found.Entries {
		for _, attribute := range entry.Attributes {
			for _, value := range attribute.Values {
				// suffixmassage renames the base, and rewrites the names in values.
				if value = strings.TrimSuffix(value, base); value != "dynamicObject" && (entry.DN != base || attribute.Name != "ou") {
					lines = append(lines, fmt.Sprintf("%s | %s: %s\n", strings.TrimSuffix(entry.DN, base), attribute.Name, value))
				}
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, ""), nil
}

// await waits until the copy equals what its account finds in Muster.
func (m *mirror) await(s *server) {
	m.t.Helper()
	attributes := []string{"*", "entryUUID", "createTimestamp", "modifyTimestamp"}
	if m.reader == "mirror" && !m.restamped { // for others, an entry that becomes visible gets a new one
		attributes = append(attributes, "entryCSN")
	}
	source := s.dialAs(m.reader)
	defer source.Close()
	var got, want string
	defer func() {
		if m.t.Failed() {
			m.t.Logf("only in the copy:\n%s\nonly in Muster:\n%s", linesNotIn(got, want), linesNotIn(want, got))
		}
	}()
	testkit.WaitFor(m.t, "the copy to converge", func() bool {
		time.Sleep(50 * time.Millisecond) // dumps are dear
		conn, err := ldap.DialURL(m.url)
		if err != nil {
			return false
		}
		defer conn.Close()
		want, err = mirrorDump(source, m.base, m.filter, attributes...)
		check(m.t, err)
		got, _ = mirrorDump(conn, m.localBase, "(objectClass=*)", attributes...) // its base may not have arrived
		return got == want && want != ""
	})
}

// awaitCookie waits until the copy has saved its place.
func (m *mirror) awaitCookie(s *server) {
	m.t.Helper()
	conn, err := ldap.DialURL(m.url)
	check(m.t, err)
	defer conn.Close()
	csn := s.lastCSN()
	testkit.WaitFor(m.t, "the cookie", func() bool {
		return readEntry(m.t, conn, m.localBase, "contextCSN").GetAttributeValue("contextCSN") == csn
	})
}

func linesNotIn(text, other string) (lines string) {
	for line := range strings.Lines(text) {
		if !strings.Contains("\n"+other, "\n"+line) {
			lines += line
		}
	}
	return lines
}

// churn makes seeded random changes with few names, so that they are often reused.
type churn struct {
	t      *testing.T
	random *rand.Rand
	// closes lets it close and open namespaces too.
	closes bool
}

func newChurn(t *testing.T, seed uint64) *churn {
	t.Helper()
	return &churn{t: t, random: rand.New(rand.NewPCG(seed, 4))}
}

const churnRoot = "ou=churn," + services

// run makes count changes.
func (c *churn) run(s *server, count int) {
	c.t.Helper()
	conn := s.dialAdmin()
	defer conn.Close()
	if !entryExists(c.t, conn, churnRoot) {
		s.muster("", "namespace", "add", "churn").want(0)
	}
	for done := 0; done < count; {
		err := c.change(conn, foundNames(c.t, conn, churnRoot, "(objectClass=*)"))
		if err == nil {
			done++
		} else if !ldap.IsErrorAnyOf(err, 19, 32, 53, 64, 65, 68) {
			c.t.Fatal(err)
		}
	}
}

func (c *churn) change(conn *ldap.Conn, names []string) error {
	slices.Sort(names)
	pick := func() string { return names[c.random.IntN(len(names))] }
	dn, label := pick(), fmt.Sprint("n", c.random.IntN(4))
	rdn, _, _ := strings.Cut(dn, ",")
	choice := c.random.IntN(20)
	if dn == churnRoot {
		choice %= 12
	}
	switch {
	case choice < 12:
		return conn.Add(c.entry(label, dn))
	case choice < 14:
		change := ldap.NewModifyRequest(dn, nil)
		change.Replace("description", []string{fmt.Sprint("v", c.random.IntN(3))}[:c.random.IntN(2)])
		if c.closes && strings.HasPrefix(dn, "ou=") {
			change.Replace("musterReader", []string{accountDN([]string{"bob", "reader"}[c.random.IntN(2)])}[:c.random.IntN(2)])
		}
		return conn.Modify(change)
	case choice < 15:
		return conn.Del(ldap.NewDelRequest(dn, []ldap.Control{ldap.NewControlSubtreeDelete()}))
	case choice < 16:
		return conn.ModifyDN(ldap.NewModifyDNRequest(dn, rdn[:3]+label, true, ""))
	case choice < 18:
		return conn.ModifyDN(ldap.NewModifyDNRequest(dn, rdn, true, pick()))
	}
	parent := dn[len(rdn):]
	for _, step := range [][2]string{{rdn[:3] + label, rdn[:3] + "swap"}, {rdn, rdn[:3] + label}, {rdn[:3] + "swap", rdn}} {
		if err := conn.ModifyDN(ldap.NewModifyDNRequest(step[0]+parent, step[1], true, "")); err != nil {
			return err
		}
	}
	return nil
}

func (c *churn) entry(label, parent string) *ldap.AddRequest {
	request := ldap.NewAddRequest("cn="+label+","+parent, nil)
	switch {
	case strings.HasPrefix(parent, "cn="):
		classes := []string{"musterInstance"}
		if c.random.IntN(4) == 0 {
			classes = append(classes, "dynamicObject")
			request.Attribute("entryTtl", []string{"1"})
		}
		request.Attribute("objectClass", classes)
		request.Attribute("host", []string{label})
	case c.random.IntN(3) == 0:
		request.DN = "ou=" + label + "," + parent
		request.Attribute("objectClass", []string{"musterNamespace"})
	default:
		request.Attribute("objectClass", []string{"musterService"})
	}
	return request
}

// settle waits for the short leases to end.
func (c *churn) settle(s *server) {
	c.t.Helper()
	conn := s.dialAdmin()
	defer conn.Close()
	testkit.WaitFor(c.t, "the leases to end", func() bool { return len(foundNames(c.t, conn, churnRoot, "(objectClass=dynamicObject)")) == 0 })
}
