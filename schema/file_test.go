package schema

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func published(s *Schema) []string {
	e := s.Subschema()
	return slices.Concat(e.Values("attributeTypes").Slice(), e.Values("objectClasses").Slice(), e.Values("ldapSyntaxes").Slice())
}

func TestDefinitionsArePublishedIntact(t *testing.T) {
	for text, want := range map[string]string{
		"attributetype ( 1.2 NAME 'a' SUP cn X-ORIGIN ( 'Acme (v2)' 'local' ) )":   "( 1.2 NAME 'a' SUP cn X-ORIGIN ( 'Acme (v2)' 'local' ) )",
		"AttributeType(1.2 single-value sup cn name('a' 'b'))":                     "( 1.2 NAME ( 'a' 'b' ) SUP cn SINGLE-VALUE )",
		"objectidentifier A 1.2\nobjectIdentifier B a:3\nobjectclass ( B:4.5 )":    "( 1.2.3.4.5 )",
		"objectidentifier U\n\t1.3.6.1.1.16.1\nattributetype ( 1.2 SYNTAX U{36} )": "( 1.2 SYNTAX 1.3.6.1.1.16.1{36} )",
		"objectclass # why\r\n( 1.2\r\n# )\r\n\r\nMAY ( o $ # (\r\nl ) )\r\n":      "( 1.2 MAY ( o $ l ) )",
		`objectclass ( 1.2 DESC 'é\27s # $ \5c (' )`:                               `( 1.2 DESC 'é\27s # $ \5C (' )`,
		"objectclass ( 1.2 DESC 'room\n  # 5' )":                                   "( 1.2 DESC 'room # 5' )",
		"objectclass ( 1.2 MUST ( ) X-A 'a' X-A 'b' )":                             "( 1.2 X-A 'a' X-A 'b' )",
		"objectclass ( 1.2 MUST late )\nattributetype ( 1.3 NAME 'late' SUP cn )":  "( 1.2 MUST late )",
		"attributeTypes ( 1.2 SUP cn )":                                            "( 1.2 SUP cn )",
		"ldapsyntax ( 1.2 DESC 'Mine' X-SUBST '1.3.6.1.1.16.1' )":                  "( 1.2 DESC 'Mine' )",
	} {
		s := load(t, text)
		if !slices.Contains(published(s), want) {
			t.Errorf("%q is not published as %q; it is kept as %q", text, want, s.Extra())
		}
		if restored, err := Restore(s.Extra()); err != nil || !slices.Equal(published(restored), published(s)) {
			t.Errorf("%q does not restore: %v", s.Extra(), err)
		}
	}
}

func TestBadDefinitionsAreNeverSkipped(t *testing.T) {
	for text, want := range map[string]string{
		"include other.schema":                                       `unknown statement "include"`,
		"attributeoptions x-a":                                       "unknown statement",
		"objectidentifier A":                                         "takes a name and an OID",
		"objectclass ( A:1 )":                                        "defined macro",
		"objectclass ( Muster:9 )":                                   "defined macro",
		"objectclass 1.2":                                            "enclosed in ( and )",
		"objectclass ( 1.2 MAY cn":                                   `unexpected "objectclass"`,
		"objectclass ( 1.2 DESC 'it's' )":                            "quote is not closed",
		"objectclass ( 1.2 DESC '\xe9' )":                            "not UTF-8",
		"objectclass ( 1.2 NAME 'a_b' )":                             `the name "a_b"`,
		"objectclass ( 1.2 NAME 'PERSON' )":                          "already belongs to OID 2.5.6.6",
		"objectclass ( 1.2 MAY o MAY l )":                            "MAY appears twice",
		"objectclass ( 1.2 MUST )":                                   "lacks its value",
		"objectclass ( 1.2\n MUST nope )":                            `unknown attributetype "nope"`,
		"objectclass ( 1.2 SUP nope )":                               `unknown objectclass "nope"`,
		"objectclass ( 1.2 SUP 1.2 )":                                "inherits from itself",
		"objectclass ( 1.2 SUP person AUXILIARY )":                   "cannot inherit",
		"objectclass ( 1.2 ABSTRACT AUXILIARY )":                     "is both",
		"objectclass ( 2.5.6.6 NAME 'person' MUST o )":               "already defined differently",
		"attributetype ( 2.5.4.3 NAME 'cn' SUP name SINGLE-VALUE )":  "already defined differently",
		"attributetype ( 1.2 NAME 'a' )":                             "needs SYNTAX or SUP",
		"attributetype ( 1.2 NAME 'a' SUP a )":                       "inherits from itself",
		"attributetype ( 1.2 SUP ( cn $ sn ) )":                      "malformed list",
		"attributetype ( 1.2 SUP cn USAGE '' )":                      "lacks its value",
		"attributetype ( 1.2 SUP cn USAGE mine )":                    "unknown USAGE",
		"attributetype ( 1.2 SUP cn SINGLEVALUE )":                   `unexpected "SINGLEVALUE"`,
		"attributetype ( 1.2 SYNTAX 1.9 )":                           "unknown syntax 1.9",
		"attributetype ( 1.2 SYNTAX 1.3.6.1.1.16.1{x} )":             "malformed length",
		"attributetype ( 1.2 SUP cn EQUALITY integerOrderingMatch )": "no known EQUALITY rule",
		"ldapsyntax ( 1.2 )":                                         "needs an X-SUBST",
	} {
		_, err := New(Split("my.schema", "# first\nobjectclass ( 1.7 )\n"+text+"\nobjectclass ( 1.8 )\n")...)
		if err == nil || !strings.HasPrefix(err.Error(), "my.schema:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want line 3 and %q", text, err, want)
		}
	}
}

// Linking a chain of n classes takes n cubed steps.
func TestInheritanceIsBoundedInEitherOrder(t *testing.T) {
	for keyword, root := range map[string]string{"attributetype": "name", "objectclass": "top"} {
		for _, length := range []int{maxInheritance, maxInheritance + 1} {
			chain := []Definition{{Keyword: keyword, Text: "( 1.0 SUP " + root + " )"}}
			for i := 1; i < length; i++ {
				chain = append(chain, Definition{Keyword: keyword, Text: fmt.Sprintf("( 1.%d SUP 1.%d )", i, i-1)})
			}
			for range 2 {
				if _, err := New(chain...); (err == nil) != (length == maxInheritance) {
					t.Errorf("a chain of %d of %s: %v", length, keyword, err)
				}
				slices.Reverse(chain)
			}
		}
	}
}

func TestAttributesInheritRulesAndSyntax(t *testing.T) {
	s := load(t, "attributetype ( 1.2 NAME 'a' SUP cn EQUALITY caseExactMatch )")
	a, name := s.AttributeType("A"), s.AttributeType("name")
	if !a.Is("name") || name.Is("a") || a.syntax != name.syntax || a.substrings != name.substrings || a.equality.name != "caseExactMatch" {
		t.Errorf("got %#v", a)
	}
}

func TestAFileReplacesWhatWasRemembered(t *testing.T) {
	saved := load(t, "objectclass ( 1.2 MAY o )\nobjectclass ( 1.3 )\n"+MusterFile()).Extra()
	s, err := Restore(saved, Split("new.schema", "objectclass ( 1.2 MAY l )")...)
	if err != nil {
		t.Fatal(err)
	}
	if want := "\nobjectclass ( 1.2 MAY l )\nobjectclass ( 1.3 )\n"; !strings.HasSuffix(s.Extra(), want) {
		t.Errorf("got %q", s.Extra())
	}
}

// A client reads only the published text (RFC 4512 section 4.2).
func TestSubschemaDefinesAllThatItRefersTo(t *testing.T) {
	s := load(t, "")
	e := s.Subschema()
	var references []string
	defined := map[string]bool{}
	for list, kind := range map[string]string{
		"attributeTypes": attributeKeyword, "objectClasses": classKeyword, "matchingRules": attributeKeyword, "ldapSyntaxes": syntaxKeyword,
	} {
		for text := range e.Values(list).All() {
			d, err := parseDescription(kind, text)
			if err != nil || d.String() != text || !isNumericOID(d.oid) {
				t.Fatalf("%s: %v", text, err)
			}
			for _, name := range append(d.list("NAME"), d.oid) {
				defined[list+" "+name] = true
			}
			for keyword, target := range map[string]string{
				"SUP": list, "MUST": "attributeTypes", "MAY": "attributeTypes", "SYNTAX": "ldapSyntaxes",
				"EQUALITY": "matchingRules", "ORDERING": "matchingRules", "SUBSTR": "matchingRules",
			} {
				for _, value := range d.list(keyword) {
					name, _, _ := strings.Cut(value, "{")
					references = append(references, target+" "+name)
				}
			}
		}
	}
	for name := range e.Attributes() {
		references = append(references, "attributeTypes "+name)
	}
	for _, reference := range references {
		if !defined[reference] {
			t.Errorf("%s is not defined", reference)
		}
	}
	wantCode(t, "checking the entry itself", s.Edit(e).Check(), 0)
}
