package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func consumerReplace(dn, attribute string, values ...string) string {
	ldif := "dn: " + dn + "\nchangetype: modify\nreplace: " + attribute + "\n"
	for _, value := range values {
		ldif += attribute + ": " + value + "\n"
	}
	return ldif + "\n"
}

func consumerMove(dn, rdn, parent string) string {
	return fmt.Sprintf("dn: %s\nchangetype: modrdn\nnewrdn: %s\ndeleteoldrdn: 1\nnewsuperior: %s\n\n", dn, rdn, parent)
}

func TestConsumerServesSlapdsEntriesAsDNS(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	s := consumerServe(t, consumerFlags(t, p.url))
	p.change(consumerInstance("a", consumerWeb, "musterPort: 8080"))
	s.consumerAwaitName("web", true)
	s.dig("web.muster.internal", "SRV", "+short").want(0, "0 100 8080 a.web.muster.internal.")
	csn := readEntry(t, s.dialAdmin(), consumerWeb, "entryCSN").GetAttributeValue("entryCSN")
	if !strings.Contains(csn, "#04d#") {
		t.Fatalf("the entryCSN %s is not the replica's", csn)
	}
	p.change(consumerReplace(consumerWeb, "musterDisabled", "a"))
	s.consumerAwaitName("web", false)
	s.anonymous("ldapsearch", "", "-b", consumerWeb).want(0, "musterReason: disabled")
	s.consumerConverge(p, suffix) // so there are no containers of the replica's own
}

func TestConsumerRefersWrites(t *testing.T) {
	t.Parallel()
	const team, local = "ou=team," + services, "cn=local," + services
	const base = "cn=db," + team
	p := consumerStartSlapd(t, "")
	p.change("dn: " + team + "\nobjectClass: organizationalUnit\n\ndn: " + base + "\nobjectClass: musterService\n\n" + consumerInstance("a", base))
	s := consumerServe(t, consumerFlags(t, p.url, "--replicate-base", base))
	s.consumerAwaitName("db.team", true)
	s.admin("ldapadd", consumerInstance("b", base)).want(10, p.url+"/cn=b,"+base)
	s.anonymous("ldapdelete", "", "cn=a,"+base).want(10, p.url+"/cn=a,"+base)
	s.admin("ldapmodify", consumerReplace(base, "description", "x")).want(10)
	s.admin("ldapmodify", consumerMove("cn=a,"+base, "cn=a", services)).want(10)
	s.admin("ldapadd", "dn: "+local+"\nobjectClass: musterService\n\n"+consumerInstance("c", local)).want(0)
	s.admin("ldapmodify", consumerMove("cn=c,"+local, "cn=c", base)).want(71)
	s.admin("ldapmodify", consumerMove(team, "ou=other", services)).want(53)
	s.consumerConverge(p, base)

	s.stop()
	s = serveData(t, s.data)
	s.admin("ldapadd", consumerInstance("b", base)).want(0)
	s.stop()
	s = serveData(t, s.data, consumerFlags(t, p.url, "--replicate-base", base, "--replicate-overwrite")...)
	s.consumerConverge(p, base)
	s.consumerAwaitName("c.local", true)
}

func TestConsumerFetchesASubtreeThatMovesIn(t *testing.T) {
	t.Parallel()
	const team = "ou=team," + consumerOutside
	p := consumerStartSlapd(t, consumerSessionLog)
	p.change("dn: " + team + "\nobjectClass: organizationalUnit\n\ndn: cn=db," + team + "\nobjectClass: musterService\n\n" + consumerInstance("a", "cn=db,"+team))
	flags := consumerFlags(t, p.url, "--replicate-base", services)
	s := consumerServe(t, flags)
	p.change(consumerMove(team, "ou=team", services))
	s.consumerAwaitName("a.db.team", true)
	p.change(consumerMove("ou=team,"+services, "ou=team", consumerOutside))
	s.consumerAwaitName("a.db.team", false)
	s.consumerWantMetric("replica_comparisons_total", 1)
	s.stop()
	p.change(consumerMove(team, "ou=crew", services))
	s = serveData(t, s.data, flags...)
	s.consumerConverge(p, services)
	s.consumerWantMetric("replica_comparisons_total", 0)
}

func TestConsumerKeepsInvalidEntriesOutOfDNS(t *testing.T) {
	t.Parallel()
	const db, single = "cn=db," + services, "cn=single," + services
	const extra = "attributetype ( 1.3.6.1.4.1.32473.1 NAME 'rack' EQUALITY caseIgnoreMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.15 )\n" +
		"objectclass ( 1.3.6.1.4.1.32473.2 NAME 'racked' AUXILIARY MAY rack )\n"
	p := consumerStartSlapd(t, "")
	p.kill()
	p.configure("database mdb", extra+"database mdb")
	p.launch()
	flags := consumerFlags(t, p.url)
	s := consumerServe(t, flags)
	p.change(consumerInstance("port", consumerWeb, "musterPort: 70000") + consumerInstance("no label", consumerWeb) +
		consumerInstance("racked", consumerWeb, "objectClass: racked", "rack: 4") + consumerInstance("stray", services) +
		"dn: rack=4," + consumerOutside + "\nobjectClass: organizationalUnit\nobjectClass: racked\nou: x\n\n")
	p.change("dn: " + db + "\nobjectClass: musterService\nmusterProtocol: sctp\n\n" + consumerInstance("a", db) +
		"dn: " + single + "\nobjectClass: musterService\nmusterMaxInstances: 1\n\n" + consumerInstance("first", single))
	s.consumerAwaitName("first.single", true)
	p.change(consumerInstance("second", single) + consumerInstance("good", consumerWeb))
	s.consumerAwaitName("good.web", true)
	s.consumerAwaitLog("must be from 1 to 65535")
	s.anonymous("ldapsearch", "", "-b", "cn=port,"+consumerWeb).want(0, "musterPort: 70000", "musterServing: FALSE", "musterReason: invalid")

	wantWithheld := func() {
		t.Helper()
		s.consumerWantMetric("replica_invalid_entries", 7)
		s.consumerWantMetric("instances", 2)
		for _, name := range []string{"port.web", "racked.web", "stray", "db", "a.db", "second.single"} {
			s.dig(name+".muster.internal").want(0, "NXDOMAIN")
		}
	}
	wantWithheld()
	s.consumerWantMetric("replica_skipped_entries_total", 1)
	revision, restored := s.consumerMetric("revision"), s.consumerRestoredCopy()
	s.stop()
	run(t, "muster", "verify", "--data", s.data).want(0, "ok")
	s = serveData(t, s.data, flags...)
	s.consumerAwaitState("following")
	wantWithheld()
	s.consumerWantMetric("revision", revision)
	s.stop()
	s = serveData(t, restored, flags...)
	wantWithheld()

	p.change(consumerReplace(db, "musterProtocol") + consumerReplace("cn=port,"+consumerWeb, "musterPort", "80") +
		"dn: cn=first," + single + "\nchangetype: delete\n\n")
	for _, name := range []string{"db", "port.web", "second.single"} {
		s.consumerAwaitName(name, true)
	}
	p.change(consumerReplace(db, "musterLease", "0"))
	s.consumerAwaitName("a.db", false)
	s.consumerWantMetric("instances", 3)
	s.stop()
	s = serveData(t, s.data, append(flags, "--schema", writeFile(t, "rack.schema", extra))...)
	s.consumerAwaitName("racked.web", true)
	s.consumerConverge(p, suffix)
}

func TestConsumerOverTLS(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	own, secureURL := ca.issue(t, "slapd"), "ldaps://"+freeAddress(t)
	p := consumerStartSlapd(t, "")
	p.kill()
	p.configure("database mdb", "TLSCertificateFile "+own.certFile+"\nTLSCertificateKeyFile "+own.keyFile+"\ndatabase mdb")
	p.launch(secureURL)
	consumerServe(t, consumerFlags(t, secureURL, "--replicate-ca", ca.certFile)).consumerConverge(p, suffix)
	consumerServe(t, consumerFlags(t, p.url, "--replicate-starttls", "--replicate-ca", ca.certFile)).consumerConverge(p, suffix)

	s := serve(t, consumerFlags(t, p.url, "--replicate-starttls", "--replicate-ca", newAuthority(t).certFile)...)
	s.consumerAwaitLog("certificate")
	s.consumerWantMetric("ready", 0)
	if strings.Contains(s.log(), slapdPassword) {
		t.Fatalf("the log holds the password:\n%s", s.log())
	}
}

func TestConsumerRefusesBadFlags(t *testing.T) {
	t.Parallel()
	from := "--replicate-from=ldap://" + freeAddress(t)
	for text, flags := range map[string][]string{
		"must be ldap://":       {"--replicate-from", "127.0.0.1"},
		"need --replicate-from": {"--replicate-base", services},
		"only names below":      {from, "--replicate-base", "dc=example"},
		"go together":           {from, "--replicate-bind-dn", adminDN},
		"needs ldaps://":        {from, "--replicate-ca", "ca.pem"},
	} {
		wantNoStart(t, filepath.Join(t.TempDir(), "data"), flags, 1, text)
	}
}

// slapd sends entries in the order of their making, so here children come first.
func TestConsumerTakesLateParentsAndSwappedNames(t *testing.T) {
	t.Parallel()
	const db, team = "cn=db," + services, "ou=team," + services
	p := consumerStartSlapd(t, consumerSessionLog)
	p.change("dn: " + db + "\nobjectClass: musterService\n\n" + consumerInstance("d", db) + consumerInstance("w", consumerWeb))
	flags := consumerFlags(t, p.url)
	s := consumerServe(t, flags)
	s.stop()
	p.change("dn: " + team + "\nobjectClass: organizationalUnit\n\n" + consumerMove(db, "cn=db", team) +
		consumerMove(consumerWeb, "cn=db", services) + consumerMove("cn=db,"+team, "cn=web", services) + consumerMove(db, "cn=db", team))
	s = serveData(t, s.data, flags...)
	s.consumerConverge(p, suffix)
	s.consumerAwaitName("d.web", true)
	s.consumerAwaitName("w.db.team", true)
	s.consumerWantMetric("replica_comparisons_total", 0)
}

// The recipe's limits and access rule are all that its account has.
func TestConsumerWithTheDocumentedAccount(t *testing.T) {
	t.Parallel()
	_, recipe, _ := strings.Cut(readFile(t, "../docs/replica.md"), "\nlimits ")
	recipe, _, _ = strings.Cut(recipe, "overlay syncprov")
	p := consumerStartSlapd(t, "")
	p.kill()
	p.configure("sizelimit unlimited", "sizelimit 1")
	p.configure("overlay syncprov", "limits "+strings.ReplaceAll(recipe, "dc=example,dc=com", suffix)+"access to * by * auth\noverlay syncprov")
	p.launch()
	p.change("dn: cn=muster," + suffix + "\nobjectClass: person\nsn: muster\nuserPassword: reader\n\n" + consumerInstance("a", consumerWeb))
	s := consumerServe(t, []string{
		"--replicate-from", p.url, "--replicate-base", services, "--anonymous", "services",
		"--replicate-bind-dn", "cn=muster," + suffix, "--replicate-password-file", writeFile(t, "password", "reader\n"),
	})
	p.change(consumerInstance("b", consumerWeb) + "dn: cn=a," + consumerWeb + "\nchangetype: delete\n\n")
	s.consumerConverge(p, services)
}
