package schema

import (
	"strings"
	"testing"

	"example.com/muster/result"
)

var roomy = FilterLimits{Depth: 16, Terms: 100}

// load returns the built-in schema extended by the text of a .schema file.
func load(tb testing.TB, text string) *Schema {
	tb.Helper()
	s, err := New(Split("test.schema", text)...)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

// edit applies one modification, written "name" or "name: value|value".
func edit(d *Draft, kind ModificationKind, line string) error {
	name, values, hasValues := strings.Cut(line, ": ")
	m := Modification{Kind: kind, Attribute: Attribute{Name: name}}
	if hasValues {
		m.Values = strings.Split(values, "|")
	}
	resolved, err := d.schema.Resolve(m)
	if err != nil {
		return err
	}
	return d.Apply(resolved)
}

func draftOf(tb testing.TB, s *Schema, dn string, lines ...string) *Draft {
	tb.Helper()
	d := s.NewDraft(s.MustParseDN(dn))
	for _, line := range lines {
		if err := edit(d, AddValues, line); err != nil {
			tb.Fatal(err)
		}
	}
	return d
}

// linesOf writes an entry's attributes as edit reads them.
func linesOf(e Entry) []string {
	var lines []string
	for name, values := range e.Attributes() {
		lines = append(lines, name+": "+strings.Join(values.Slice(), "|"))
	}
	return lines
}

func person(tb testing.TB, s *Schema) Entry {
	tb.Helper()
	return draftOf(tb, s, "cn=Ada Lovelace,ou=People,dc=example",
		"objectClass: inetOrgPerson|extensibleObject", "cn: Ada Lovelace", "cn;lang-de-ch: Gräfin", "sn: King",
		"musterPort: 8080", "uidNumber: 6", "mail: Ada@Example.org", "telephoneNumber: +44 20-7946",
		"postalAddress: 12 Main St$London", "userPassword: secret", "seeAlso: CN=Babbage, DC=example",
		"modifyTimestamp: 20240601120000Z").Entry()
}

func wantCode(t *testing.T, what string, err error, code result.Code) {
	t.Helper()
	if got := result.Of(err).Code; got != code {
		t.Errorf("%s: got code %d (%v), want %d", what, got, err, code)
	}
}
