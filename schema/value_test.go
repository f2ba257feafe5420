package schema

import (
	"cmp"
	"slices"
	"testing"
)

// RFC 4517 section 3.3.
func TestSyntaxes(t *testing.T) {
	s := load(t, "")
	for name, c := range map[string]struct{ valid, invalid []string }{
		"Bit String":            {[]string{"''B", "'0101'B"}, []string{"'B", "'012'B", "0101"}},
		"Boolean":               {[]string{"TRUE", "FALSE"}, []string{"true", "1", ""}},
		"Country String":        {[]string{"DE"}, []string{"D", "DEU", "é"}},
		"DN":                    {[]string{"", "cn=a"}, []string{"a"}},
		"Directory String":      {[]string{" ", "é"}, []string{"", "\xff"}},
		"IA5 String":            {[]string{"", "a\x7f"}, []string{"é"}},
		"Integer":               {[]string{"0", "-1", "123456789012345678901234567890"}, []string{"", "-", "-0", "01", "+1", " 1", "1.0"}},
		"Name And Optional UID": {[]string{"cn=a", "cn=a#'01'B", `cn=a\#'01'B`}, []string{"a#'01'B"}},
		"Numeric String":        {[]string{"1 2"}, []string{"", "1-2"}},
		"OID":                   {[]string{"a-1", "1.2"}, []string{"", "1", "1.", "1..2", "-a", "a_b"}},
		"Octet String":          {[]string{"", "\xff\x00"}, nil},
		"Telephone Number":      {[]string{"+1 (555) 0-1"}, []string{"", "1_2"}},
		"NIS Netgroup Triple":   {[]string{"(a,,c)"}, []string{"(a,b)", "a,b,c"}},
		"UUID":                  {[]string{"01234567-89AB-cdef-0123-456789abcdef"}, []string{"0123456789abcdef0123456789abcdef"}},
		"Generalized Time": {
			[]string{"2024022912Z", "202402291230,5+01", "20161231235960Z"},
			[]string{"", "Z", "20240229Z", "2023022912Z", "2024022924Z", "202402291260Z", "2024022912", "2024022912.Z", "2024022912+24", "2024022912Z00"},
		},
	} {
		syntax := s.syntaxList[slices.IndexFunc(s.syntaxList, func(s *syntax) bool { return s.name == name })]
		for i, value := range slices.Concat(c.valid, c.invalid) {
			if _, ok := syntax.accept(value); ok != (i < len(c.valid)) {
				t.Errorf("%s: accepting %q gave %t", name, value, ok)
			}
		}
	}
}

// The values of a group are equal, and differ from those of the other groups
// (RFC 4517 section 4.2, RFC 4518).
func TestEqualityRules(t *testing.T) {
	s := load(t, "")
	for name, groups := range map[string][][]string{
		"caseIgnoreMatch": {
			{"a b", " A  B ", "a\tb", "a\u00a0b", "a\u2028b", "Ａ\u3000ｂ"}, {"ab", "a\u00adb", "a\u200bb", "a\x00b", "a\ufe0fb"},
			{"é", "E\u0301"}, {"e"}, {"straße", "STRASSE"}, {"ΟΔΟΣ", "οδος", "οδοσ"}, {"ﬁ", "FI"}, {"℡", "tel"}, {"Ꭰ", "ꭰ"}, {" ", "   "},
		},
		"caseExactMatch":        {{"é b", " e\u0301  b"}, {"É b"}, {"ﬁ", "fi"}},
		"caseIgnoreIA5Match":    {{"a b", "A  b "}, {""}, {" "}},
		"caseIgnoreListMatch":   {{"a b$c", "A  B $ c"}, {"a b c"}},
		"numericStringMatch":    {{"12", " 1 2"}, {"012"}},
		"telephoneNumberMatch":  {{"+1 2-3", "+123", "+1\u20112\uff0d3"}, {"123"}},
		"octetStringMatch":      {{"a"}, {"A"}, {"a "}},
		"objectIdentifierMatch": {{"cn", "commonName", "2.5.4.3"}, {"PERSON", "2.5.6.6"}, {"1.2"}},
		"uniqueMemberMatch":     {{"cn=a#'1'B", "CN=A#'1'B"}, {"cn=a"}, {`cn=a\23'1'B`, `cn=a\#'1'B`}},
		"generalizedTimeMatch":  {{"20240101003000Z", "2024010100.5Z", "202312312330-01", "20240101060000.000+0530"}, {"20240101003000.001Z"}},
	} {
		owners := map[string]int{}
		for i, group := range groups {
			first, _ := s.rules[name].normalize(group[0])
			if earlier, taken := owners[first]; taken {
				t.Errorf("%s: %+q equals %+q", name, group[0], groups[earlier][0])
			}
			owners[first] = i
			for _, value := range group {
				if normal, ok := s.rules[name].normalize(value); !ok || normal != first {
					t.Errorf("%s: %+q is %+q, %t; want %+q", name, value, normal, ok, first)
				}
			}
		}
	}
}

func TestOrderingRules(t *testing.T) {
	s := load(t, "")
	for name, rising := range map[string][]string{
		"integerOrderingMatch":         {"-100", "-99", "-1", "0", "9", "80", "900", "18446744073709551616"},
		"caseIgnoreOrderingMatch":      {"a", "A b", "B", "c", "é"},
		"caseExactOrderingMatch":       {"B", "a"},
		"generalizedTimeOrderingMatch": {"2024010101+02", "2024010100Z", "20240101000000.05Z", "20240101000000.5Z", "20240101000001Z"},
	} {
		rule := s.rules[name]
		for i, a := range rising {
			for j, b := range rising {
				x, _ := rule.normalize(a)
				y, _ := rule.normalize(b)
				if got := rule.compare(x, y); got != cmp.Compare(i, j) {
					t.Errorf("%s: %q against %q is %d", name, a, b, got)
				}
			}
		}
	}
}

func TestStoredFormKeepsTheMeaning(t *testing.T) {
	s := load(t, "")
	for value, want := range map[string]string{"CN=A , o=b#'1'B": "cn=A,o=b#'1'B", `cn=a\23'1'B`: `cn=a\23'1'B`} {
		got, err := s.Resolve(Modification{Attribute: Attribute{"uniqueMember", []string{value}}})
		if err != nil || got.Values[0] != want {
			t.Errorf("%q is stored as %q, %v; want %q", value, got.Values, err, want)
		}
	}
}

func TestIndexKeysMeetLookups(t *testing.T) {
	s := load(t, "")
	for _, c := range [][4]string{{"cn", "A  b", "name", "a B"}, {"objectClass", "inetOrgPerson", "objectclass", "2.5.6.6"}} {
		stored := s.AttributeType(c[0])
		types, key, ok := s.IndexLookup(c[2], c[3])
		if !ok || !slices.Contains(types, stored) || !slices.Contains(slices.Collect(s.IndexKeys(stored, c[1])), key) {
			t.Errorf("%s: %s is not found by %s=%s", c[0], c[1], c[2], c[3])
		}
	}
	if _, _, ok := s.IndexLookup("objectClass", "TOP"); ok {
		t.Error("top is not filed, so the index cannot answer for it")
	}
}
