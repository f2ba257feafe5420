package schema

import (
	"slices"
	"strings"
)

// Received returns an entry as a server sent it, whose schema may be wider than s. Nothing is
// checked and nothing is lost: a name that s cannot read is kept as text, and compared ignoring
// case. Such an entry is for reading only, since Edit needs to know each attribute.
func (s *Schema) Received(name string, attributes []Attribute) Entry {
	dn, err := s.ParseDN(name)
	if err != nil {
		rdns := strings.Split(strings.ToLower(name), ",")
		slices.Reverse(rdns)
		dn = DN{name, strings.Join(rdns, ",") + ","}
	}
	var user, operational []byte
	for _, a := range attributes {
		if t := s.typeOf(a.Name); t != nil && t.operational {
			operational = appendAttribute(operational, a.Name, a.Values...)
		} else {
			user = appendAttribute(user, a.Name, a.Values...)
		}
	}
	return Entry{DN: dn, user: string(user), operational: string(operational)}
}

// IsZero reports whether e is the zero Entry, which stands for one that does not exist.
func (e Entry) IsZero() bool { return e.DN == DN{} && e.user == "" && e.operational == "" }
