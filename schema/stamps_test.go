package schema

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// However an entry keeps its attributes, it must read as one that has them as LDAP encodes them.
func TestACompactEntryReadsAsAnyOther(t *testing.T) {
	s, err := New()
	if err != nil {
		t.Fatal(err)
	}
	names := append([]string{"cn", "cn;lang-de", "host", "hasSubordinates"}, stampNames[:]...)
	values := []string{"a", "b", "", strings.Repeat("long", 100)}
	random := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		var attributes []Attribute
		for _, i := range random.Perm(len(names))[:random.IntN(len(names)+1)] {
			first := random.IntN(len(values))
			attributes = append(attributes, Attribute{names[i], values[first:min(len(values), first+1+random.IntN(8)/7)]})
		}
		plain := s.Received("cn=a", attributes)
		encoded := string(plain.AppendBER(nil))
		decoded, err := s.DecodeEntry(encoded)
		if err != nil {
			t.Fatal(err)
		}

		picked := s.Select([]string{names[random.IntN(len(names))], names[random.IntN(len(names))]}, false)
		for _, e := range []Entry{decoded, decoded.Compact(), decoded.Compact().Compact(), s.Edit(plain).Entry()} {
			_, operational := e.Encoded()
			if !e.Equal(plain) || string(e.AppendBER(nil)) != encoded || e.BERSize() != len(encoded) || operational != plain.operational {
				t.Fatalf("%q is encoded otherwise", attributes)
			}
			if !picked.Apply(e, nil).Equal(picked.Apply(plain, nil)) || !e.Without(plain).Equal(Entry{DN: e.DN}) {
				t.Fatalf("%q gives another selection or difference", attributes)
			}
			for _, name := range names {
				if !slices.Equal(e.Values(strings.ToUpper(name)).Slice(), plain.Values(name).Slice()) {
					t.Fatalf("%q has other values of %s", attributes, name)
				}
			}
			if types := []*AttributeType{s.AttributeType("cn")}; e.HasAny(types) != plain.HasAny(types) {
				t.Fatalf("%q differs in having a cn", attributes)
			}
			if !e.WithOperational(Attribute{"entryDN", []string{"cn=a"}}).Has("entryDN") {
				t.Fatalf("%q takes no further attribute", attributes)
			}
		}
	}
}

func TestAPlainKeyIsThatOfTheName(t *testing.T) {
	s, err := New()
	if err != nil {
		t.Fatal(err)
	}
	for name, isPlain := range map[string]bool{
		"cn=Web-1,ou=Services,dc=a": true, "uid=a": true,
		"": false, "cn=": false, "uid=": false, "cn=a,": false, "cn=a=b": false, "CN=a": false, "cn=a b": false, "cn=a+ou=b": false, "o=abc": false,
		"cn=" + strings.Repeat("x", 61): false,
	} {
		key, ok := AppendPlainKey(make([]byte, 0, 64), name)
		if ok != isPlain || ok && string(key) != s.MustParseDN(" "+name).Key() { // the space has it parsed in full
			t.Errorf("%q gives %q, %t", name, key, ok)
		}
	}
}
