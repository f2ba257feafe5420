package schema

import (
	"strings"
	"testing"

	"example.com/muster/result"
)

func TestDNText(t *testing.T) {
	s := load(t, "")
	for text, want := range map[string]string{
		"  ":                          "",
		"DC=Muster, dc=internal":      "dc=Muster,dc=internal",
		" commonName = a ;2.5.4.10=b": "cn=a,o=b",
		`cn=a\,b\2Bc`:                 `cn=a\2Cb\2Bc`,
		`cn="a, <b>" ,o=c`:            `cn=a\2C \3Cb\3E,o=c`,
		`cn=" a "`:                    `cn=\20a\20`,
		`cn=\ a\  `:                   `cn=\20a\20`,
		`cn=\#a#`:                     `cn=\23a#`,
		`cn=a=b`:                      `cn=a\3Db`,
		`cn=Zo\C3\ab`:                 "cn=Zoë",
		`cn=a\00\0a`:                  `cn=a\00\0A`,
		"cn=#0C026869":                "cn=hi",
		"sn=b+cn=a,o=c":               "cn=a+sn=b,o=c",
		`owner=cn=a\,o=b,o=c`:         `owner=cn\3Da\2Co\3Db,o=c`,
	} {
		if dn, err := s.ParseDN(text); err != nil || dn.String() != want {
			t.Errorf("%q became %q, %v; want %q", text, dn, err, want)
		}
	}
}

func TestInvalidDNs(t *testing.T) {
	s := load(t, "")
	for _, text := range []string{
		"cn", "=a", "cn=", "cn=a,", ",cn=a", "cn=a,,o=b", "cn=a+", "nope=a", "cn;lang-de=a", "cn=a+CN=b", "\u212anowledgeInformation=a",
		`cn=a\`, `cn=a\x`, `cn=a\4`, `cn=\ff`, `cn=a"b`, "cn=a<b", `cn="a`, `cn="a"b`, "c=Germany", "uidNumber=07", "dc=é",
		"cn=#", "cn=#zz", "cn=#040568", "cn=#04016869", "cn=#020141", "cn=#1e020041", "owner=nonsense",
	} {
		_, err := s.ParseDN(text)
		wantCode(t, text, err, result.InvalidDNSyntax)
	}
}

func TestDNEquality(t *testing.T) {
	s := load(t, "")
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`cn=a\,b`, `CN=A\2Cb`, true},
		{"cn=a  b", `cn=\ A b`, true},
		{"cn=Straße", "cn=STRASSE", true},
		{"cn=a+sn=b", "sn=B+cn=A", true},
		{"owner=CN=A", "owner=cn = a", true},
		{"cn=a+sn=b", "cn=a,sn=b", false},
		{`cn=a\,o=b`, "cn=a,o=b", false},
		{"labeledURI=a", "labeledURI=A", false},
	} {
		if s.MustParseDN(c.a).Equal(s.MustParseDN(c.b)) != c.same {
			t.Errorf("%q and %q: want equal to be %t", c.a, c.b, c.same)
		}
	}
}

// Each level doubles the work, so a name of a few hundred bytes could take hours.
func TestDNsNestOneLevel(t *testing.T) {
	s := load(t, `ldapsyntax ( 1.9 X-SUBST '1.3.6.1.4.1.1466.115.121.1.12' )
		attributetype ( 1.1 NAME 'bySyntax' SYNTAX 1.9 )
		attributetype ( 1.2 NAME 'byRule' SUP name EQUALITY distinguishedNameMatch )`)
	for _, name := range []string{"owner", "uniqueMember", "bySyntax", "byRule"} {
		_, err := s.ParseDN(name + "=cn=a")
		wantCode(t, name, err, result.Success)
		for _, depth := range []int{2, 200} {
			_, err = s.ParseDN(strings.Repeat(name+"=", depth) + "cn=a")
			wantCode(t, name+" nested", err, result.InvalidDNSyntax)
		}
	}
}

func TestScopes(t *testing.T) {
	s := load(t, "")
	base := s.MustParseDN("ou=a,o=x")
	for text, want := range map[string][4]bool{
		"":                   {},
		"o=x":                {},
		"ou=ab,o=x":          {},
		"l=b+ou=a,o=x":       {},
		`cn=b\,ou=a,o=x`:     {},
		"OU=A,o=x":           {BaseObject: true, WholeSubtree: true},
		"cn=b,ou=a,o=x":      {SingleLevel: true, WholeSubtree: true, Subordinates: true},
		"cn=c,cn=b,ou=a,o=x": {WholeSubtree: true, Subordinates: true},
	} {
		for scope, contained := range want {
			if Scope(scope).Contains(base, s.MustParseDN(text)) != contained {
				t.Errorf("scope %d and %q: want %t", scope, text, contained)
			}
		}
	}
}
