package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"
)

// published maps the keywords of an RFC 4512 description to their words, in lower case.
type published map[string][]string

var (
	descriptionWord    = regexp.MustCompile(`'[^']*'|[^\s()$']+`)
	descriptionKeyword = regexp.MustCompile(`^(NAME|DESC|OBSOLETE|SUP|EQUALITY|ORDERING|SUBSTR|SYNTAX|SINGLE-VALUE|COLLECTIVE|NO-USER-MODIFICATION|USAGE|ABSTRACT|STRUCTURAL|AUXILIARY|MUST|MAY|X-.*)$`)
	lengthBound        = regexp.MustCompile(`\{\d+\}$`)
)

// publishedDefinitions indexes descriptions by OID and by name, without the
// help of the parser under test.
func publishedDefinitions(subschema *ldap.Entry, attribute string) map[string]published {
	index := map[string]published{}
	for _, text := range subschema.GetAttributeValues(attribute) {
		definition, keyword := published{}, "OID"
		for _, word := range descriptionWord.FindAllString(text, -1) {
			if descriptionKeyword.MatchString(word) {
				keyword, definition[word] = word, []string{}
			} else {
				definition[keyword] = append(definition[keyword], strings.ToLower(strings.Trim(lengthBound.ReplaceAllString(word, ""), "'")))
			}
		}
		for _, key := range slices.Concat(definition["OID"], definition["NAME"]) {
			index[key] = definition
		}
	}
	return index
}

// publishedField follows SUP for what an attribute inherits, and turns a class's attributes into OIDs.
func publishedField(attributes map[string]published, definition published, keyword string) []string {
	words, present := definition[keyword]
	switch keyword {
	case "SYNTAX", "EQUALITY":
		if !present && len(definition["SUP"]) > 0 {
			return publishedField(attributes, attributes[definition["SUP"][0]], keyword)
		}
	case "MUST", "MAY":
		var oids []string
		for _, name := range words {
			oids = append(oids, attributes[name]["OID"]...)
		}
		words = oids
	case "SINGLE-VALUE", "AUXILIARY", "ABSTRACT":
		if present {
			return []string{"yes"}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(words)))
}

// unlikeSlapd lists where the two differ on purpose.
var unlikeSlapd = []string{
	"pwdlastsuccess",                 // of a password policy, which Muster has not
	"MAY subschema", "MUST subentry", // as RFC 4512 and RFC 3672 have them
	"EQUALITY entryttl", "EQUALITY supportedcontrol", "EQUALITY supportedextension", // added, so that filters work
}

func TestSchemaAgreesWithSlapd(t *testing.T) {
	t.Parallel()
	peer, err := ldap.DialURL(newSlapd(t, "").start().url)
	check(t, err)
	defer peer.Close()
	ours, theirs := readEntry(t, serve(t).dial(), "cn=Subschema", "+"), readEntry(t, peer, "cn=Subschema", "+")
	compareDefinitions(t, ours, theirs, "attributeTypes", "OID", "NAME", "SYNTAX", "EQUALITY", "SINGLE-VALUE")
	compareDefinitions(t, ours, theirs, "objectClasses", "OID", "NAME", "MUST", "MAY", "AUXILIARY", "ABSTRACT")
}

func compareDefinitions(t *testing.T, ours, theirs *ldap.Entry, kind string, keywords ...string) {
	t.Helper()
	ourAttributes, theirAttributes := publishedDefinitions(ours, "attributeTypes"), publishedDefinitions(theirs, "attributeTypes")
	ourDefinitions, theirDefinitions := publishedDefinitions(ours, kind), publishedDefinitions(theirs, kind)
	if len(theirDefinitions) < 100 {
		t.Fatalf("slapd has only %d %s", len(theirDefinitions), kind)
	}
	for key, want := range theirDefinitions {
		got := ourDefinitions[key]
		// OpenLDAP's own arc holds its configuration and its experiments.
		if key != want["NAME"][0] || slices.Contains(unlikeSlapd, key) || got == nil && strings.HasPrefix(want["OID"][0], "1.3.6.1.4.1.4203.") {
			continue
		}
		if got == nil {
			t.Errorf("%s lacks %s", kind, key)
			continue
		}
		for _, keyword := range keywords {
			a, b := publishedField(ourAttributes, got, keyword), publishedField(theirAttributes, want, keyword)
			if !slices.Equal(a, b) && !slices.Contains(unlikeSlapd, keyword+" "+key) {
				t.Errorf("%s of %s is %q, and in slapd %q", keyword, key, a, b)
			}
		}
	}
}

// The slapd.conf form is loaded by every test that uses newSlapd.
func TestSchemaLoadsIntoCnConfig(t *testing.T) {
	t.Parallel()
	newSlapd(t, "") // skips without slapd
	config := "dn: cn=config\nobjectClass: olcGlobal\ncn: config\n\ndn: cn=schema,cn=config\nobjectClass: olcSchemaConfig\ncn: schema\n\n"
	for _, name := range []string{"core", "cosine", "nis"} {
		config += readFile(t, filepath.Join(slapdSchemas, name+".ldif")) + "\n"
	}
	config += run(t, "muster", "schema", "--format", "ldif").want(0).stdout
	dir := t.TempDir()
	run(t, "slapadd", "-n0", "-F", dir, "-l", writeFile(t, "config.ldif", config)).want(0)
	dump := run(t, "slapcat", "-n0", "-F", dir, "-o", "ldif-wrap=no").want(0, "NAME 'musterInstance'", "NAME 'musterPort'")
	// What slapd makes of it is still a schema that Muster takes.
	serve(t, "--schema", writeFile(t, "dump.ldif", dump.stdout)).wantServing()
}

func TestOpenLDAPsSchemaFilesLoad(t *testing.T) {
	t.Parallel()
	newSlapd(t, "") // skips without slapd
	for _, extension := range []string{".schema", ".ldif"} {
		var flags []string
		for _, name := range []string{"core", "cosine", "nis", "inetorgperson", "misc", "java", "corba", "openldap", "dyngroup"} {
			flags = append(flags, "--schema", filepath.Join(slapdSchemas, name+extension))
		}
		classes := publishedDefinitions(readEntry(t, serve(t, flags...).dial(), "cn=Subschema", "+"), "objectClasses")
		if classes["javaobject"] == nil || classes["groupofurls"] == nil {
			t.Errorf("the classes of the %s files are not published", extension)
		}
	}
}

const (
	rackSchema = `objectIdentifier Acme 1.3.6.1.4.1.32473.1
attributetype ( Acme:1 name 'rackUnit' equality integerMatch ordering integerOrderingMatch
	syntax 1.3.6.1.4.1.1466.115.121.1.27 X-ORIGIN ( 'Acme (v2)' 'local' ) )
objectclass ( Acme:2 NAME 'racked' AUXILIARY MUST rackUnit )
`
	rackConfig = `dn: cn={4}rack,cn=schema,cn=config
objectClass: olcSchemaConfig
cn: {4}rack
olcAttributeTypes: {0}( 1.3.6.1.4.1.32473.1.1 NAME 'rackUnit' EQUALITY integerMatch ORDERING integerOrd
 eringMatch SYNTAX 1.3.6.1.4.1.1466.115.121.1.27 X-ORIGIN ( 'Acme (v2)' 'local' ) )
olcObjectClasses: {0}( 1.3.6.1.4.1.32473.1.2 NAME 'racked' AUXILIARY MUST rackUnit )
`
)

func TestExtraSchemaIsRemembered(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{"rack.schema": rackSchema, "rack.ldif": rackConfig} {
		file := writeFile(t, name, text)
		s := serve(t, "--schema", file)
		s.muster(roleLDIF("box", "objectClass: racked", "rackUnit: 12"), "import", "-").want(0)
		s.stop()
		check(t, os.Remove(file))
		s = serveData(t, s.data)
		conn := s.dialAdmin()
		wantList(t, name, foundNames(t, conn, suffix, "(rackUnit>=9)"), "cn=box,"+configBase)
		s.muster(roleLDIF("bare", "objectClass: racked"), "import", "-").want(1, "rackUnit")
		attributes := publishedDefinitions(readEntry(t, conn, "cn=Subschema", "+"), "attributeTypes")
		wantList(t, "X-ORIGIN", attributes["1.3.6.1.4.1.32473.1.1"]["X-ORIGIN"], "acme (v2)", "local")
	}
	broken := writeFile(t, "broken.schema", rackSchema+"attributetype ( Acme:3 NAME 'open\n")
	wantNoStart(t, t.TempDir(), []string{"--schema", broken}, 1, broken+":5:")
}
