package schema

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"example.com/muster/internal/ber"
)

// Entry is an immutable entry. It keeps its attributes as LDAP encodes them,
// so that sending or storing it is a copy.
type Entry struct {
	DN DN
	// Each is a run of SEQUENCE { name, SET OF value }.
	user, operational string
}

// Values are the values of one attribute of an Entry.
type Values struct{ encoded string }

// All yields each value.
func (v Values) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		for value, rest := "", v.encoded; rest != ""; {
			if value, rest = ber.Cut(rest); !yield(value) {
				return
			}
		}
	}
}

// Slice returns the values in a new slice.
func (v Values) Slice() []string { return slices.Collect(v.All()) }

// Contains reports whether one of the values has exactly these bytes.
func (v Values) Contains(value string) bool {
	for candidate := range v.All() {
		if candidate == value {
			return true
		}
	}
	return false
}

func cutAttribute(encoded string) (name string, values Values, rest string) {
	attribute, rest := ber.Cut(encoded)
	name, set := ber.Cut(attribute)
	values.encoded, _ = ber.Cut(set)
	return name, values, rest
}

func appendAttribute(dst []byte, name string, values ...string) []byte {
	length := 0
	for _, value := range values {
		length += ber.Size(len(value))
	}
	dst = ber.AppendHeader(dst, ber.Sequence, ber.Size(len(name))+ber.Size(length))
	dst = ber.AppendHeader(ber.AppendString(dst, ber.OctetString, name), ber.Set, length)
	for _, value := range values {
		dst = ber.AppendString(dst, ber.OctetString, value)
	}
	return dst
}

// Attributes yields the name and values of each attribute, operational ones last.
func (e Entry) Attributes() iter.Seq2[string, Values] {
	return func(yield func(string, Values) bool) {
		for _, encoded := range [...]string{e.user, e.operational} {
			for encoded != "" {
				name, values, rest := cutAttribute(encoded)
				if encoded = rest; !yield(name, values) {
					return
				}
			}
		}
	}
}

// Values returns the values of the attribute with that name, in the schema's
// spelling but in any case. Subtypes are not included.
func (e Entry) Values(name string) Values {
	for stored, values := range e.Attributes() {
		if len(stored) == len(name) && (stored == name || strings.EqualFold(stored, name)) {
			return values
		}
	}
	return Values{}
}

// Has reports whether the entry has values of the named attribute.
func (e Entry) Has(name string) bool { return e.Values(name).encoded != "" }

// First returns the first value of the named attribute, or "".
func (e Entry) First(name string) string {
	for value := range e.Values(name).All() {
		return value
	}
	return ""
}

// WithOperational returns the entry with further operational attributes.
func (e Entry) WithOperational(attributes ...Attribute) Entry {
	encoded := append(make([]byte, 0, len(e.operational)+256), e.operational...)
	for _, a := range attributes {
		encoded = appendAttribute(encoded, a.Name, a.Values...)
	}
	e.operational = string(encoded)
	return e
}

// Equal reports whether the entries have the same bytes in the same order.
func (e Entry) Equal(other Entry) bool { return e == other }

// Without returns the part of e whose values other lacks, compared as bytes.
func (e Entry) Without(other Entry) Entry {
	e.user, e.operational = subtract(e.user, other.user), subtract(e.operational, other.operational)
	return e
}

func subtract(encoded, other string) string {
	if other == "" || encoded == "" {
		return encoded
	}
	theirs := map[string]Values{}
	for name, values := range (Entry{user: other}).Attributes() {
		theirs[name] = values
	}
	var out []byte
	for name, values := range (Entry{user: encoded}).Attributes() {
		if values == theirs[name] {
			continue
		}
		shared := map[string]bool{}
		for value := range theirs[name].All() {
			shared[value] = true
		}
		if left := slices.DeleteFunc(values.Slice(), func(value string) bool { return shared[value] }); len(left) > 0 {
			out = appendAttribute(out, name, left...)
		}
	}
	return string(out)
}

// AppendBER appends the content of a SearchResultEntry (RFC 4511 section
// 4.5.2): the name, then the attributes.
func (e Entry) AppendBER(dst []byte) []byte {
	dst = ber.AppendString(dst, ber.OctetString, e.DN.text)
	dst = ber.AppendHeader(dst, ber.Sequence, len(e.user)+len(e.operational))
	return append(append(dst, e.user...), e.operational...)
}

// DecodeEntry reverses AppendBER. The entry shares the memory of encoded.
func (s *Schema) DecodeEntry(encoded string) (Entry, error) {
	var fault error
	d := ber.NewDecoder(encoded, &fault)
	name, list := d.String(ber.OctetString), d.Enter(ber.Sequence)
	all, userLength := list.Rest(), 0
	for list.More() {
		attribute := list.Enter(ber.Sequence)
		stored := attribute.String(ber.OctetString)
		for values := attribute.Enter(ber.Set); values.More(); {
			values.String(ber.OctetString)
		}
		t := s.typeOf(stored)
		if t == nil || !(Description{Type: t}).covers(stored) {
			list.Fail(fmt.Errorf("%s has the attribute %s, which the schema lacks or spells differently", name, stored))
		} else if !t.operational {
			userLength = len(all) - len(list.Rest())
		}
	}
	if fault != nil {
		return Entry{}, fault
	}
	dn, err := s.ParseDN(name)
	return Entry{DN: dn, user: all[:userLength], operational: all[userLength:]}, err
}
