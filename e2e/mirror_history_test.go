package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

func TestAMirrorFollowsADataDirectoryThatWasPutBack(t *testing.T) {
	t.Parallel()
	s := serveMirrored(t)
	s.admin("ldapadd", registryLDIF("one")+registryLDIF("a/one")+registryLDIF("two")+registryLDIF("b/two")+registryLDIF("three")).want(0)
	s.stop()
	earlier := filepath.Join(t.TempDir(), "data")
	check(t, os.CopyFS(earlier, os.DirFS(s.data)))
	s = serveData(t, s.data, "--ldap", s.LDAP)
	s.admin("ldapadd", consumerMove(registryDN("one"), "cn=spare", services)+consumerMove(registryDN("two"), "cn=one", services)+
		consumerMove(registryDN("spare"), "cn=two", services)+consumerReplace(services, "description", "lost")+registryLDIF("lost")+
		"dn: "+registryDN("three")+"\nchangetype: delete\n\n").want(0)
	prompt := newMirror(s, mirror{reader: "bob"}, mirrorPersist)
	late := []*mirror{newMirror(s, mirror{}, mirrorPersist), newMirror(s, mirror{}, mirrorPoll)}
	all := append([]*mirror{prompt}, late...)
	for _, m := range all {
		m.restamped = true
		m.run()
	}
	for _, m := range all {
		m.await(s)
		m.awaitCookie(s)
		m.kill()
	}
	s.stop()

	s = serveData(t, earlier, "--ldap", s.LDAP)
	prompt.run().await(s) // its cookie is ahead of the store
	prompt.awaitCookie(s)
	position := s.lastCSN()
	s.admin("ldapadd", registryLDIF("newer")).want(0)
	s.syncFrom(position).want(0, "cn=newer").without("cn=three") // one reload is enough
	for _, m := range late {
		m.run()
	}
	for _, m := range all {
		m.await(s)
	}
}

func TestTheManualsMirrorWorksInAMultiProviderPair(t *testing.T) {
	t.Parallel()
	const company = "dc=example,dc=com"
	const root = "cn=admin," + company
	newSlapd(t, "") // skips if there is none
	s := serveMirrored(t)
	urls := []string{"ldap://" + testkit.LastingAddress(t), "ldap://" + testkit.LastingAddress(t)}
	start := func(i int) *mirror {
		config := strings.Replace(mirrorRecipe(s, "conf"), "moduleload back_mdb", fmt.Sprint("moduleload back_mdb\nmoduleload syncprov\nserverID ", i+1), 1) +
			"rootpw " + slapdPassword + "\n" + peerDirective(urls[1-i], company, root) + "multiprovider on\noverlay syncprov\n"
		m := manualsMirror(t)
		return m.runAt(urls[i], "-f", writeFile(t, "slapd.conf", config))
	}
	add := func(m *mirror, ldif string) {
		finish(t, command(t, "ldapadd", "-x", "-H", m.url, "-D", root, "-w", slapdPassword), ldif).want(0)
	}
	awaitEntry := func(m *mirror, dn string) {
		testkit.WaitFor(t, dn, func() bool {
			conn, err := ldap.DialURL(m.url)
			if err != nil {
				return false
			}
			defer conn.Close()
			return consumerDump(conn, dn) != nil
		})
	}
	first := start(0)
	awaitEntry(first, first.localBase)
	add(first, "dn: "+company+"\nobjectClass: domain\n")
	s.admin("ldapadd", registryLDIF("early")).want(0)
	first.await(s)
	second := start(1)
	awaitEntry(second, company)
	add(second, "dn: ou=people,"+company+"\nobjectClass: organizationalUnit\n")
	awaitEntry(first, "ou=people,"+company)
	s.admin("ldapadd", registryLDIF("later")+"dn: "+registryDN("early")+"\nchangetype: delete\n").want(0)
	for _, m := range []*mirror{first, second} {
		m.await(s)
		run(t, "ldapsearch", "-x", "-H", m.url, "-b", company, "-s", "base", "contextCSN").want(0, "#001#").without("#04d#")
	}
}
