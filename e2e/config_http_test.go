package e2e

import (
	"slices"
	"strings"
	"testing"
)

const accessDocuments = `dn: cn=common,ou=config,` + suffix + `
objectClass: musterConfig
musterProperty: a=for accounts

dn: cn=private,ou=config,` + suffix + `
objectClass: musterConfig
musterReader: ` + tlsAlice + `
musterProperty: a=for alice

dn: cn=vault,` + services + `
objectClass: musterService
musterReader: ` + tlsAlice + `

dn: cn=v1,cn=vault,` + services + `
objectClass: musterInstance
host: hidden.example.net

dn: cn=client,cn=vault,` + services + `
objectClass: musterConfig
musterProperty: a=for alice

dn: cn=pointer,cn=web,` + services + `
objectClass: musterConfig
musterReader: cn=anyone
musterProperty: a=${muster:vault:host}
`

func TestDocumentsOverHTTPFollowTheAccessRules(t *testing.T) {
	t.Parallel()
	s := tlsServe(t, "--load", example, "--load", writeFile(t, "documents.ldif", accessDocuments))
	get := func(path string, credentials []string) outcome {
		args := []string{"-q", "-sS", "--noproxy", "*", "--cacert", s.ca.certFile, "-w", " [%{http_code}]", "https://" + s.HTTPS + "/v1/" + path}
		return run(t, "curl", slices.Concat(args, credentials)...)
	}
	certificate := func(name string) []string {
		issued := s.ca.issue(t, name)
		return []string{"--cert", issued.certFile, "--key", issued.keyFile}
	}
	const published, pointer = "services/hbase.analytics/config/hbase-site.xml", "services/web/config/pointer/a"
	closed := []string{"config/private.json", "config/private/a", "services/vault/config/client.json"}

	for _, alice := range [][]string{{"-u", "alice:alice-secret"}, {"--anyauth", "-u", tlsAlice + ":alice-secret"}, certificate("alice")} {
		for _, path := range closed {
			get(path, alice).want(0, "for alice", "[200]")
		}
	}
	get(pointer, certificate("alice")).want(0, "hidden.example.net [200]")

	bob := certificate("bob")
	get("config/common/a", bob).want(0, "[404]")
	s.muster("", "grant", "reader", "bob", "common").want(0)
	get("config/common/a", bob).want(0, "for accounts [200]")
	get("config/common/a", nil).want(0, "[401]")
	for status, credentials := range map[string][]string{"[404]": bob, "[401]": nil} {
		get(published, credentials).want(0, "zk1.example.net:2181", "[200]")
		get(pointer, credentials).want(0, "[409]").without("hidden.example", "vault")
		absent := get("config/absent.json", credentials).want(0, status).stdout
		for _, path := range closed {
			if got := get(path, credentials).stdout; got != absent {
				t.Errorf("%s is %q, but what is absent is %q", path, got, absent)
			}
		}
	}

	wrong := get(published, []string{"-u", "alice:wrong"}).want(0, "[401]").stdout
	get(published, []string{"-u", "nobody:wrong"}).want(0, strings.TrimSpace(wrong))
	get(published, certificate("nobody")).want(0, "[401]")
	get("config/private/a", []string{"-u", "admin:" + readFile(t, s.passwordFile())}).want(0, "for alice [200]")
}
