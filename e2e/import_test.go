package e2e

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"
)

func wantSameText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

var awkwardValues = []string{" leading", ":colon", "<angle", "trailing ", "#hash", "two\nlines", "Zoë 東京", strings.Repeat("long é ", 40) + "end"}

// estate is the example, with values and names that LDIF makes hard.
func estate(t *testing.T) string {
	t.Helper()
	lines := []string{"description;lang-de: Größe"}
	for _, value := range awkwardValues {
		lines = append(lines, "description:: "+base64.StdEncoding.EncodeToString([]byte(value)))
	}
	return writeFile(t, "estate.ldif", readFile(t, example)+"\n"+roleLDIF("awkward", lines...)+roleLDIF("Zoë")+
		"dn: cn=blob,"+configBase+"\nobjectClass: musterConfig\ncn: blob\nmusterContent:: AP/+DQoA\n\n"+
		"dn: uid=ann,ou=accounts,"+suffix+"\nobjectClass: musterAccount\nuid: ann\nuserPassword: {SSHA}DkMTwBl+a/3DQTxCYEApdUtNXGgdUac3\n")
}

// contents lists every value of a server's entries, in an order of its own.
func contents(t *testing.T, conn *ldap.Conn, attributes ...string) string {
	t.Helper()
	found, err := conn.Search(subtree(suffix, anyEntry, attributes...))
	check(t, err)
	var lines []string
	for _, entry := range found.Entries {
		for _, attribute := range entry.Attributes {
			for _, value := range attribute.Values {
				lines = append(lines, fmt.Sprintf("%s %s %q\n", entry.DN, attribute.Name, value))
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// slapdCopy loads a server's portable export with slapadd.
func slapdCopy(s *server) *slapd {
	s.t.Helper()
	peer := newSlapd(s.t, "index objectClass eq")
	run(s.t, "slapadd", "-f", peer.config, "-l", writeFile(s.t, "portable.ldif", s.muster("", "export", "--portable").want(0).stdout)).want(0)
	return peer
}

func TestLdapsearchOutputLoads(t *testing.T) {
	t.Parallel()
	origin := serve(t, "--load", estate(t))
	want := contents(t, origin.dialAdmin())
	for source, login := range map[string][]string{
		"muster": {"-H", origin.url(), "-y", origin.passwordFile()},
		"slapd":  {"-H", slapdCopy(origin).start().url, "-w", slapdPassword},
	} {
		for _, mode := range []string{"", "-L", "-LL", "-LLL", "-E pr=4/noprompt", "-LLL -E pr=4/noprompt", "-o ldif-wrap=no", "-t", "-tt", "-u", "* +"} {
			t.Run(source+" "+mode, func(t *testing.T) {
				args := slices.Concat([]string{"-x", "-D", adminDN, "-b", suffix, "-T", t.TempDir()}, login, strings.Fields(mode))
				file := writeFile(t, "found.ldif", run(t, "ldapsearch", args...).want(0).stdout)
				loaded, imported := launch(t, t.TempDir(), "--load", file), launch(t, t.TempDir())
				imported.awaitReady()
				imported.muster("", "import", file).want(0)
				loaded.awaitReady()
				for _, s := range []*server{loaded, imported} {
					conn := s.dialAdmin()
					wantSameText(t, contents(t, conn), want)
					check(t, conn.Close())
					s.stop()
				}
			})
		}
	}
}

func TestSlapcatDumpKeepsItsIdentity(t *testing.T) {
	t.Parallel()
	origin := serve(t, "--load", estate(t))
	origin.muster(leasedLDIF, "import", "-").want(0) // --portable must make it static
	peer := slapdCopy(origin)
	// An old date tells a kept timestamp from a new one.
	run(t, "slapadd", "-f", peer.config, "-l", writeFile(t, "old.ldif",
		roleLDIF("old", "createTimestamp: 20090213233130Z", "modifyTimestamp: 20100213233130Z"))).want(0)
	dump := writeFile(t, "dump.ldif", run(t, "slapcat", "-f", peer.config).want(0, "entryCSN", "20090213233130Z").without("dynamicObject").stdout)
	conn, err := ldap.DialURL(peer.start().url)
	check(t, err)
	defer conn.Close()
	kept := []string{"*", "entryUUID", "createTimestamp", "modifyTimestamp", "creatorsName", "modifiersName"}
	wantSameText(t, contents(t, serve(t, "--no-bootstrap", "--load", dump).dialAdmin(), kept...), contents(t, conn, kept...))

	for _, flags := range [][]string{nil, {"--no-bootstrap"}} {
		s := serve(t, flags...)
		s.muster("", "import", dump).want(0, "left out", "entryUUID")
		wantSameText(t, contents(t, s.dialAdmin()), contents(t, conn))
	}
}

func TestExportImportsAndExportsTheSame(t *testing.T) {
	t.Parallel()
	origin, other := serve(t, "--load", estate(t), "--load", writeFile(t, "many.ldif", manyRoles(600, 1))), serve(t)
	origin.muster("dn: cn=admins,ou=groups,"+suffix+"\nchangetype: modify\nadd: member\nmember: uid=ann,ou=accounts,"+suffix+"\n", "import", "-").want(0)
	export := origin.muster("", "export").want(0, "version: 1\n", "cn: r599\n").stdout
	other.muster(export, "import", "-").want(0)
	wantSameText(t, other.muster("", "export").want(0).stdout, export)
	conn := other.dialAdmin()
	wantList(t, "awkward values", readEntry(t, conn, "cn=awkward,"+configBase).GetAttributeValues("description"), awkwardValues...)
	wantList(t, "octets", readEntry(t, conn, "cn=blob,"+configBase).GetAttributeValues("musterContent"), "\x00\xff\xfe\r\n\x00")

	origin.muster(leasedLDIF, "import", "-").want(0, "imported 1 record")
	leased := origin.muster("", "export", "--base", batchInstance("one")).want(0, "dynamicObject", "entryTtl: ").without("cn=web")
	other.muster(leased.stdout, "import", "-").want(0)
	other.muster("", "export", "--base", batchService).want(0, "dynamicObject", "entryTtl: ")
	origin.muster("", "export", "--base", "cn=absent,"+services).want(1, "cn=absent")
	run(t, "muster", "export", "--server", origin.url(), "--data", t.TempDir()).want(0, "cn=web", "without a bind").without("uid=ann")
}

func TestImportAppliesChangesSavedOnWindows(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", example)
	changes := "\ufeffdn: " + webService + "\nchangetype: modify\nreplace: description\ndescription: Café\n\n" +
		"dn: cn=web-1," + webService + "\nchangetype: modrdn\nnewrdn: cn=moved\ndeleteoldrdn: 1\nnewsuperior: " + batchService + "\n\n" +
		"dn: cn=web-2," + webService + "\nchangetype: delete"
	s.muster("", "import", writeFile(t, "changes.ldif", strings.ReplaceAll(changes, "\n", "\r\n"))).want(0, "imported 3 records")
	conn := s.dial()
	wantList(t, "description", readEntry(t, conn, webService).GetAttributeValues("description"), "Café")
	wantList(t, "instances", foundNames(t, conn, services, "(musterPort=8080)"), batchInstance("moved"), "cn=web-3,"+webService)
}

func TestBadRecordFarIntoAFile(t *testing.T) {
	t.Parallel()
	s, good := serve(t, "--load", example), manyRoles(300, 1)
	before, data := s.muster("", "export").want(0).stdout, t.TempDir()
	for _, bad := range []struct {
		record, cause string
		line          int
	}{
		{roleLDIF("x", "description:: ???"), "base64", 4},
		{roleLDIF("x", "colour: red"), "colour", 1},
		{roleLDIF("r7"), "exists", 1},
		{"dn: cn=api.v2," + services + "\nobjectClass: musterService\n\n", "api.v2", 1},
		{"dn: cn=x,ou=absent," + suffix + "\nobjectClass: organizationalRole\n\n", "ou=absent", 1},
		{"dn: nonsense\nobjectClass: organizationalRole\n\n", "nonsense", 1},
		{"dn: " + configBase + "\nobjectClass: organizationalUnit\ncolour: red\n\n", "colour", 1},
	} {
		file := writeFile(t, "bad.ldif", good+bad.record+roleLDIF("last"))
		place := fmt.Sprintf("%s:%d:", file, strings.Count(good, "\n")+bad.line)
		s.muster("", "import", file).want(1, place, bad.cause)
		wantNoStart(t, data, []string{"--load", file}, 1, place, bad.cause)
	}
	wantSameText(t, s.muster("", "export").want(0).stdout, before)
	wantSameText(t, serveData(t, data, "--load", example).muster("", "export").want(0).stdout, before)
}

// With a comment at its top, such a file looks like one long comment.
func TestFileWithBareCarriageReturnsIsNotSkipped(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "cr.ldif", strings.ReplaceAll(readFile(t, example), "\n", "\r"))
	serve(t).muster("", "import", file).want(1, file+":1:", "carriage return")
}

func TestImportMergesAnotherServersContainers(t *testing.T) {
	t.Parallel()
	dump := "dn: " + suffix + "\nobjectClass: top\nobjectClass: dcObject\nobjectClass: organization\no: Acme\ndc: muster\n\n" +
		"dn: OU=Groups, " + suffix + "\nobjectClass: top\nobjectClass: organizationalUnit\nou: Groups\ndescription: Teams\n\n" +
		"dn: " + adminDN + "\nobjectClass: simpleSecurityObject\nobjectClass: organizationalRole\ncn: admin\nuserPassword: theirs\n\n" + roleLDIF("x")
	s := serve(t)
	s.muster(dump, "import", "-").want(0, "skipped "+suffix)
	s.muster("", "export").want(0, "description: Teams", "cn: x\n")
	s.anonymous("ldapwhoami", "", "-D", adminDN, "-w", "theirs").want(49)
}

func TestExportOfALeaseInItsLastSecondImports(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", example)
	s.muster(strings.Replace(leasedLDIF, "entryTtl: 60", "entryTtl: 1", 1), "import", "-").want(0)
	serve(t).muster(s.muster("", "export").want(0).stdout, "import", "-").want(0)
}

func TestLsAndExportReadSlapd(t *testing.T) {
	t.Parallel()
	origin := serve(t, "--load", example)
	peer := slapdCopy(origin).start()
	onSlapd := func(args ...string) outcome {
		return run(t, "muster", append(args, "--server", peer.url, "--password-file", writeFile(t, "password", slapdPassword))...)
	}
	wantSameText(t, onSlapd("ls").want(0).stdout, origin.muster("", "ls").want(0).stdout)
	back := serve(t, "--load", writeFile(t, "back.ldif", onSlapd("export").want(0).stdout))
	wantSameText(t, contents(t, back.dialAdmin()), contents(t, origin.dialAdmin()))
}
