package e2e

import (
	"strings"
	"testing"
)

func TestWhatAnonymousReads(t *testing.T) {
	t.Parallel()
	for mode, readable := range map[string]struct{ services, config bool }{
		"none": {}, "services": {services: true}, "all": {services: true, config: true},
	} {
		t.Run(mode, func(t *testing.T) {
			s := serve(t, "--load", example, "--anonymous", mode)
			conn := s.dial()
			root := readEntry(t, conn, "", "+")
			wantList(t, "the root DSE", root.GetAttributeValues("namingContexts"), suffix)
			if len(readEntry(t, conn, root.GetAttributeValue("subschemaSubentry"), "objectClasses").Attributes) != 1 {
				t.Error("the schema is not readable")
			}
			for base, want := range map[string]bool{webService: readable.services, configBase: readable.config, "ou=nodes," + suffix: false} {
				found, err := conn.Search(subtree(base, anyEntry))
				if got := err == nil && len(found.Entries) > 0; got != want {
					t.Errorf("%s is readable: %t, want %t (%v)", base, got, want, err)
				}
			}
			if !s.resolves("web.muster.internal.") {
				t.Error("DNS does not answer")
			}
		})
	}
}

func TestSimpleBindOfAnAccount(t *testing.T) {
	t.Parallel()
	const account, password = "uid=ann,ou=accounts," + suffix, "correct horse"
	s := serve(t, "--anonymous", "all")
	s.admin("ldapadd", "dn: "+account+"\nobjectClass: musterAccount\nuid: ann\nuserPassword: "+password+"\n").want(0)
	ann := func(tool, stdin string, args ...string) outcome {
		return s.anonymous(tool, stdin, append([]string{"-D", account, "-w", password}, args...)...)
	}
	ann("ldapwhoami", "").want(0, "dn:"+account)
	s.admin("ldapwhoami", "").want(0, "dn:"+adminDN)
	s.anonymous("ldapwhoami", "").want(0, "anonymous")
	for _, name := range []string{account, adminDN, "uid=nobody,ou=accounts," + suffix} {
		s.anonymous("ldapwhoami", "", "-D", name, "-w", "wrong").want(49)
	}

	s.anonymous("ldapadd", roleLDIF("x")).want(8)
	ann("ldapadd", roleLDIF("x")).want(50)
	s.admin("ldapadd", roleLDIF("x")).want(0)

	for _, reader := range []func(string, string, ...string) outcome{ann, s.anonymous} {
		reader("ldapsearch", "", "-LLL", "-b", account, "*", "+", "userPassword").want(0, "uid: ann").without("userPassword")
		reader("ldapsearch", "", "-LLL", "-b", suffix, "(userPassword=*)").want(0).without("dn:")
	}
	stored := readEntry(t, s.dialAdmin(), account).GetAttributeValue("userPassword")
	if !strings.HasPrefix(stored, "{") || strings.Contains(stored, password) {
		t.Fatalf("the stored password is %q", stored)
	}
}
