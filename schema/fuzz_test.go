package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzDN(f *testing.F) {
	for _, seed := range []string{
		"", "DC=Muster, dc=internal", `cn=a\,b+sn=\ x\ ;o="q,r"`, "cn=#04026869,c=DE", "cn=Straße ǅ\u00ad,ou=ﬁ",
		`seeAlso=cn\=a\,dc\=b,dc=c`, `uniqueMember=cn=a#'01'B`, "postalAddress=a $ b", "telephoneNumber=1-2",
		"createTimestamp=2024010100.5+01", "objectClass=TOP", "userPassword=\\00 ",
	} {
		f.Add(seed)
	}
	s := load(f, "")
	elsewhere := s.MustParseDN("ou=x+l=y,dc=z")
	f.Fuzz(func(t *testing.T, text string) {
		dn, err := s.ParseDN(text)
		if err != nil {
			return
		}
		reparses := func(what string, dn DN) {
			if again, err := s.ParseDN(dn.String()); err != nil || again != dn || !utf8.ValidString(dn.String()) {
				t.Fatalf("%s of %q is %#v, which reads back as %#v, %v", what, text, dn, again, err)
			}
		}
		reparses("the DN", dn)
		if dn.IsRoot() {
			return
		}
		parent := dn.Parent()
		reparses("the parent", parent)
		if parent.Depth() != dn.Depth()-1 || !dn.Within(parent) || parent.Within(dn) {
			t.Fatalf("%q is not one level below %q", dn, parent)
		}
		moved := dn.Rebase(parent, elsewhere)
		reparses("the moved DN", moved)
		if moved.Parent() != elsewhere || moved.Rebase(elsewhere, parent) != dn {
			t.Fatalf("%q moved to %q, and not back", dn, moved)
		}
		var parts []string
		for _, part := range dn.RDN() {
			parts = append(parts, part.Name+"="+escapeAll(part.Values[0]))
		}
		if rdn, err := s.ParseDN(strings.Join(parts, "+")); err != nil || rdn.Rebase(DN{}, parent) != dn {
			t.Fatalf("the RDN of %q is %q, %v", dn, parts, err)
		}
	})
}

func escapeAll(value string) string {
	var out strings.Builder
	for i := range len(value) {
		fmt.Fprintf(&out, `\%02x`, value[i])
	}
	return out.String()
}

func printFilter(f Filter) string {
	var parts []string
	switch f.Kind {
	case And, Or, Not:
		for _, child := range f.Children {
			parts = append(parts, printFilter(child))
		}
		return "(" + "&|!"[f.Kind:f.Kind+1] + strings.Join(parts, "") + ")"
	case Present:
		return "(" + f.Attribute + "=*)"
	case Substrings:
		for _, piece := range f.Pieces {
			parts = append(parts, escapeAll(piece))
		}
		return "(" + f.Attribute + "=" + strings.Join(parts, "*") + ")"
	}
	left := f.Attribute
	if f.DNAttributes {
		left += ":dn"
	}
	if f.Rule != "" {
		left += ":" + f.Rule
	}
	signs := map[FilterKind]string{GreaterOrEqual: ">", LessOrEqual: "<", Approximate: "~", Extensible: ":"}
	return "(" + left + signs[f.Kind] + "=" + escapeAll(f.Value) + ")"
}

// truthOf tells the three values apart as a client can, by negating the filter.
func truthOf(s *Schema, f Filter, e Entry, hidden Hidden) truth {
	switch {
	case s.Compile(f, hidden).Match(e):
		return isTrue
	case s.Compile(Filter{Kind: Not, Children: []Filter{f}}, hidden).Match(e):
		return isFalse
	}
	return undefined
}

// truthByTable works out the operators from RFC 4511 section 4.5.1.7.
func truthByTable(s *Schema, f Filter, e Entry) truth {
	if f.Kind > Not {
		return truthOf(s, f, e, nil)
	}
	least, greatest := isTrue, isFalse
	for _, child := range f.Children {
		value := truthByTable(s, child, e)
		least, greatest = min(least, value), max(greatest, value)
	}
	return [...]truth{And: least, Or: greatest, Not: isTrue - least}[f.Kind]
}

func FuzzFilter(f *testing.F) {
	for _, seed := range []string{
		"cn=ada*", "(&(objectClass=person)(|(musterPort>=900)(!(x=1))))", `(cn=* \4c*ace )`, "(|)", "(sn~=KING)",
		"(ou:dn:2.5.13.5:=People)", "(:integerBitAndMatch:=2)", "(modifyTimestamp<=2024060112,5-0130)",
		"(cn;lang-de-=Gräﬁn)", "(postalAddress=*st$l*)", "(seeAlso=cn=babbage,dc=example)", `(:2.5.13.4:=a\2a)`,
	} {
		f.Add(seed)
	}
	s := load(f, "")
	e := person(f, s)
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := ParseFilter(text, roomy)
		if err != nil {
			return
		}
		if again, err := ParseFilter(printFilter(filter), roomy); err != nil || !reflect.DeepEqual(again, filter) {
			t.Fatalf("%+v reads back as %+v, %v", filter, again, err)
		}
		if got, want := truthOf(s, filter, e, nil), truthByTable(s, filter, e); got != want {
			t.Fatalf("%q is %d, but its operands make it %d", text, got, want)
		}
		if filter.Kind != Equality {
			return
		}
		once, ok := prepareFolded(filter.Value)
		if twice, _ := prepareFolded(once); ok && twice != once {
			t.Fatalf("%+q is prepared as %+q, and that as %+q", filter.Value, once, twice)
		}
	})
}

// FuzzDefinitions leaves out the built-in files, which take most of the time of New.
func FuzzDefinitions(f *testing.F) {
	f.Add("objectidentifier A 1.2\nattributetype ( A:1 name ( 'a' 'b' ) desc 'it\\27s # (' sup n X-O ( 'p (q)' 'r' ) ) # c")
	f.Add("objectclass\n( 1.2 NAME 'c' SUP ( top $ 1.3 ) MUST n MAY ( ) )\nobjectclass ( 1.3 ABSTRACT MAY ( n $ 1.0 ) )")
	f.Add("ldapsyntax ( 1.3 DESC 'd' X-SUBST '1.3.6.1.1.16.1' )\nattributetype ( 1.4 SYNTAX 1.3{9} USAGE 'dSAOperation' )")
	f.Add("attributetype ( 1.0 NAME 'n' EQUALITY 2.5.13.2 SYNTAX 1.3.6.1.1.16.1 )")
	base := Split("base", "attributetype ( 1.0 NAME 'n' SYNTAX 1.3.6.1.1.16.1 )\nobjectclass ( 1.1 NAME 'top' ABSTRACT )")
	build := func(text string) (*Schema, error) {
		b := newBuilder()
		if err := errors.Join(b.read(builtIn, base), b.read(given, Split("in", text))); err != nil {
			return nil, err
		}
		return b.link()
	}
	describe := func(s *Schema) []string {
		return slices.Concat(describeAll(s.attributeList), describeAll(s.classList), describeAll(s.syntaxList))
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := build(text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "in:") {
				t.Fatalf("the error has no file and line: %v", err)
			}
			return
		}
		if again, err := build(s.Extra()); err != nil || again.Extra() != s.Extra() || !slices.Equal(describe(again), describe(s)) {
			t.Fatalf("%q does not restore the same schema: %v", s.Extra(), err)
		}
	})
}
