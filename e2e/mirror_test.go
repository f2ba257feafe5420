package e2e

import (
	"flag"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

var mirrorSeed = flag.Uint64("mirror-seed", 1, "the seed of the changes that slapd mirrors")

// serveMirrored uses a fixed port, so that a consumer finds it again after a restart.
func serveMirrored(t *testing.T, flags ...string) *server {
	t.Helper()
	return serve(t, append([]string{"--load", rolesFile, "--ldap", freeAddress(t)}, flags...)...)
}

func TestSlapdMirrorsRandomChanges(t *testing.T) {
	t.Parallel()
	s := serveMirrored(t)
	c := newChurn(t, *mirrorSeed)
	c.closes = true
	c.run(s, 40)
	mirrors := []*mirror{
		newMirror(s, mirror{}, mirrorPersist).run(),
		newMirror(s, mirror{}, mirrorPoll).run(),
		newMirror(s, mirror{base: services, reader: "bob"}, mirrorPersist).run(),
		newMirror(s, mirror{base: services, reader: "bob"}, mirrorPoll).run(),
		newMirror(s, mirror{filter: "(!(description=v1))"}, mirrorPersist).run(),
		newMirror(s, mirror{filter: "(&(musterServing=TRUE)(!(description=v1)))"}, mirrorPersist).run(),
		newMirror(s, mirror{filter: "(&(musterServing=TRUE)(!(description=v1)))"}, mirrorPoll).run(),
	}
	for round := range 3 {
		c.run(s, 60)
		c.settle(s)
		for i, m := range mirrors {
			t.Log("round", round, "mirror", i)
			m.await(s)
		}
	}
}

func TestAMirrorSurvivesKills(t *testing.T) {
	t.Parallel()
	// The many entries give a kill in the middle of a refresh its chance.
	s := serveMirrored(t, "--load", writeFile(t, "many.ldif", manyRoles(500, 100)))
	c := newChurn(t, *mirrorSeed)
	mirrors := []*mirror{newMirror(s, mirror{}, mirrorPersist).run(), newMirror(s, mirror{filter: "(!(description=v1))"}, mirrorPersist).run()}
	for round := range 12 {
		c.run(s, c.random.IntN(10))
		time.Sleep(time.Duration(c.random.IntN(100)) * time.Millisecond) // the random moment
		if round%4 == 3 {
			s.kill()
			s = serveData(t, s.data, "--ldap", s.LDAP)
			continue
		}
		for _, m := range mirrors {
			m.kill()
		}
		c.run(s, 20)
		for _, m := range mirrors {
			m.run()
		}
	}
	c.settle(s)
	for _, m := range mirrors {
		m.await(s)
	}
}

// lastCSN returns the position that a new copy would get.
func (s *server) lastCSN() string {
	s.t.Helper()
	_, after, _ := strings.Cut(s.admin("ldapsearch", "", "-b", suffix, "-s", "base", "-E", "sync=ro", "1.1").want(0).stdout, "csn=")
	return strings.Fields(after)[0]
}

func (s *server) syncFrom(csn string, args ...string) outcome {
	s.t.Helper()
	return s.admin("ldapsearch", "", append([]string{"-o", "ldif-wrap=no", "-b", suffix, "-E", "sync=ro/rid=007,sid=04d,csn=" + csn}, args...)...).want(0)
}

func TestAMirrorCatchesUpAfterTrimming(t *testing.T) {
	t.Parallel()
	s := serveMirrored(t, "--history-changes", "5")
	c := newChurn(t, *mirrorSeed)
	c.run(s, 80)
	mirrors := []*mirror{newMirror(s, mirror{}, mirrorPersist), newMirror(s, mirror{}, mirrorPoll)}
	for round := 0; ; round++ {
		c.settle(s)
		for _, m := range mirrors {
			m.run().await(s)
			m.awaitCookie(s)
			m.kill()
		}
		if round == 2 {
			return
		}
		csn := s.lastCSN()
		c.run(s, 80)
		testkit.WaitFor(t, "the log to be trimmed", func() bool { return strings.Contains(s.syncFrom(csn, "1.1").stdout, "dn: "+suffix) })
	}
}

func TestAMirrorFollowsARestore(t *testing.T) {
	t.Parallel()
	s := serveMirrored(t)
	c := newChurn(t, *mirrorSeed)
	c.run(s, 60)
	c.settle(s)
	// One copy stops before the backup, and two go on past it.
	behind := newMirror(s, mirror{}, mirrorPersist).run()
	mirrors := []*mirror{behind, newMirror(s, mirror{}, mirrorPersist).run(), newMirror(s, mirror{}, mirrorPoll).run()}
	behind.await(s)
	behind.kill()
	c.run(s, 30)
	backup, data := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "data")
	s.muster("", "backup", backup).want(0)
	c.run(s, 60)
	c.settle(s)
	for _, m := range mirrors[1:] {
		m.await(s)
	}

	loaded := s.muster("", "export", "--at", "1").want(0, "cn=hbase").stdout
	s.kill()
	run(t, "muster", "restore", backup, "--data", data).want(0)
	s = serveData(t, data, "--ldap", s.LDAP)
	s.muster("", "export", "--at", "1").want(0, loaded) // the history reaches across it
	behind.run()
	for range 2 {
		c.settle(s)
		for _, m := range mirrors {
			m.await(s)
		}
		c.run(s, 20)
	}
}

// mirrorRecipe returns a block of the manual, pointed at the server and at
// directories of the test.
func mirrorRecipe(s *server, language string) string {
	s.t.Helper()
	_, block, _ := strings.Cut(readFile(s.t, "../docs/mirror.md"), "```"+language+"\n")
	block, _, _ = strings.Cut(block, "```")
	return strings.NewReplacer(
		"ldaps://muster.example.com:10636", s.url(), "SECRET", "bob", "uid=it-mirror", "uid=bob", `"5 +"`, `"1 +"`,
		"/var/lib/ldap-registry", s.t.TempDir(), "/var/lib/ldap", s.t.TempDir(),
		"/etc/ldap/schema/muster.schema", writeFile(s.t, "muster.schema", run(s.t, "muster", "schema").want(0).stdout),
	).Replace(block)
}

func manualsMirror(t *testing.T) *mirror {
	return &mirror{slapd: &slapd{t: t}, base: services, filter: anyEntry, localBase: "ou=registry,dc=example,dc=com", reader: "bob"}
}

func TestTheManualsMirrorsWork(t *testing.T) {
	t.Parallel()
	newSlapd(t, "") // skips if there is none
	s := serveMirrored(t)
	c := newChurn(t, *mirrorSeed)
	c.run(s, 30)
	byFile := manualsMirror(t).run("-f", writeFile(t, "slapd.conf", mirrorRecipe(s, "conf")))

	// IT's server as it stands, to which the manual's entries are added.
	configDir := t.TempDir()
	config := "dn: cn=config\nobjectClass: olcGlobal\ncn: config\n\n" +
		"dn: cn=module,cn=config\nobjectClass: olcModuleList\nolcModulePath: /usr/lib/ldap\nolcModuleLoad: back_mdb\n\n" +
		"dn: cn=schema,cn=config\nobjectClass: olcSchemaConfig\n\n"
	for _, name := range []string{"core", "cosine", "nis"} {
		config += readFile(t, filepath.Join(slapdSchemas, name+".ldif")) + "\n"
	}
	config += run(t, "muster", "schema", "--format", "ldif").want(0).stdout + mirrorRecipe(s, "ldif") +
		"\ndn: olcDatabase=mdb,cn=config\nobjectClass: olcMdbConfig\nolcSuffix: dc=example,dc=com\n" +
		"olcRootDN: cn=admin,dc=example,dc=com\nolcDbDirectory: " + t.TempDir() + "\n"
	finish(t, command(t, "slapadd", "-n0", "-F", configDir), config).want(0)
	byConfig := manualsMirror(t).run("-F", configDir)

	for range 2 {
		c.run(s, 40)
		c.settle(s)
		byFile.await(s)
		byConfig.await(s)
	}

	s.admin("ldapadd", registryLDIF("shown")+registryLDIF("a/shown")).want(0)
	byFile.await(s)
	template := writeFile(t, "t", `{{instances "shown" | pluck "Name"}} {{len (search "cn=shown,ou=services" "(cn=*)")}}`)
	render := []string{"render", "--server", byFile.url, "--template", template, "--once"}
	run(t, "muster", render...).want(0, "[a] 2")
	run(t, "muster", append(render, "--suffix", byFile.localBase)...).want(0, "[a] 2")
}

func TestResumingSendsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", example)
	const web = "cn=web," + services
	loaded := s.lastCSN()
	s.syncFrom(loaded).want(0, "refreshDeletes=1", "cookie: rid=007,sid=04d,csn="+loaded).without("dn: ")

	conn := s.dialAdmin()
	check(t, describe(conn, "cn=web-1,"+web, "changed"))
	changed := s.lastCSN()
	var gone []string // a rename is a delete and an add
	for _, rdns := range []string{"cn=web-2,cn=web,", "cn=zookeeper,", "cn=zk-1,cn=zookeeper,"} {
		gone = append(gone, readEntry(t, conn, rdns+services, "entryUUID").GetAttributeValue("entryUUID"))
	}
	check(t, conn.Del(ldap.NewDelRequest("cn=web-2,"+web, nil)))
	check(t, conn.ModifyDN(ldap.NewModifyDNRequest("cn=zookeeper,"+services, "cn=zk", true, "")))
	check(t, conn.Add(newInstance("leased", 3600)))
	check(t, renewLease(conn, batchInstance("leased")))
	want := func(csn string, entries ...string) {
		t.Helper()
		out := s.syncFrom(csn, "*", "+").want(0, gone...).without("dynamicObject", "entryTtl").stdout
		var sent []string
		for _, found := range regexp.MustCompile(`(?m)^dn: (.*),`+services).FindAllStringSubmatch(out, -1) {
			sent = append(sent, found[1])
		}
		wantList(t, "the entries", sent, entries...)
		if deletes := strings.Count(out, "ID Set"); deletes != len(gone) {
			t.Errorf("got %d deletes:\n%s", deletes, out)
		}
	}
	want(changed, "cn=leased,cn=batch", "cn=zk", "cn=zk-1,cn=zk")
	want(loaded, "cn=leased,cn=batch", "cn=web-1,cn=web", "cn=zk", "cn=zk-1,cn=zk")

	// Other servers' CSNs are ignored, and one that this server never issued means starting over.
	s.syncFrom("20990101000000.000000Z#000000#001#000000;"+s.lastCSN()).want(0, "refreshDeletes=1").without("dn: ")
	s.syncFrom(strings.Replace(s.lastCSN(), "#000000#04d", "#0000ff#04d", 1)).want(0, "refresh present", "dn: "+suffix, "dn: "+web).without("ID Set")
}

func TestACopyGetsOnlyWhatItMayHold(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", rolesFile, "--server-id", "5")
	s.admin("ldapmodify", "dn: "+accountDN("bob")+"\nchangetype: modify\nadd: musterTsigKey\nmusterTsigKey: hmac-sha256:c2VjcmV0\n").want(0)
	sync := func(account string, args ...string) outcome {
		return s.as(account, "ldapsearch", "", append([]string{"-o", "ldif-wrap=no", "-b", suffix, "-E"}, args...)...).want(0)
	}
	sync("mirror", "sync=ro", "*", "+").want(0, "userPassword", "rid=000,sid=005,csn=").without("musterTsigKey", "hasSubordinates")
	sync("mirror", "sync=ro", "musterTsigKey").want(0, "musterTsigKey: ", "entryCSN: ", "entryUUID: ", "structuralObjectClass: ").without("userPassword")
	sync("bob", "sync=ro", "*", "musterTsigKey").without("userPassword", "musterTsigKey:", "vault")

	csn := s.lastCSN()
	s.admin("ldapmodrdn", "", "-r", vault, "ou=vault2").want(0)
	sync("bob", "sync=ro/rid=001,csn="+csn).without("vault")
	s.admin("ldapdelete", "", "-r", "ou=vault2,"+services).want(0)
	sync("bob", "sync=ro/rid=001,csn="+csn).without("vault")
}
