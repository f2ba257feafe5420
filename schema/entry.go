package schema

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/muster/internal/util/memo"
	"example.com/muster/internal/wire/ber"
)

// Entry is an immutable entry. It keeps its attributes as LDAP encodes them,
// so that sending or storing it is a copy.
type Entry struct {
	DN DN
	// Each is a run of SEQUENCE { name, SET OF value }. operational may also hold stamps.
	user, operational string
	// lacks has the bits of names that it is known not to have. Most that a write asks for are absent.
	lacks nameSet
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

func (v Values) holdOne(test valueTest) bool {
	for value, rest := "", v.encoded; rest != ""; {
		if value, rest = ber.Cut(rest); test(value) {
			return true
		}
	}
	return false
}

// Slice returns the values in a new slice.
func (v Values) Slice() []string { return v.appendTo(nil) }

func (v Values) appendTo(dst []string) []string {
	count := 0
	for range v.All() {
		count++
	}
	return slices.AppendSeq(slices.Grow(dst, count), v.All())
}

// Contains reports whether one of the values has exactly these bytes.
func (v Values) Contains(value string) bool {
	for candidate := range v.All() {
		if candidate == value {
			return true
		}
	}
	return false
}

// only returns the value if there is just one, and else "".
func (v Values) only() string {
	if v.encoded != "" {
		if value, rest := ber.Cut(v.encoded); rest == "" {
			return value
		}
	}
	return ""
}

func cutAttribute(encoded string) (name string, values Values, rest string) {
	if isStamp(encoded) {
		return cutStamp(encoded)
	}
	attribute, rest := ber.Cut(encoded)
	name, set := ber.Cut(attribute)
	values.encoded, _ = ber.Cut(set)
	return name, values, rest
}

// find is the inner loop of most reads, so it looks no further than the name's
// length where that differs.
func find(encoded, name string) Values {
	for encoded != "" {
		if isStamp(encoded) {
			if stored := stampName(encoded); len(stored) == len(name) && isSameName(stored, name) {
				_, values, _ := cutStamp(encoded)
				return values
			}
			_, encoded = ber.Cut(encoded)
			continue
		}
		var attribute string
		if attribute, encoded = ber.Cut(encoded); int(attribute[1]) != len(name) && attribute[1] < 0x80 {
			continue
		}
		if stored, set := ber.Cut(attribute); stored == name || len(stored) == len(name) && isSameName(stored, name) {
			values, _ := ber.Cut(set)
			return Values{values}
		}
	}
	return Values{}
}

// isSameName starts at the end, since so many names begin alike.
func isSameName(a, b string) bool {
	return a[len(a)-1]|0x20 == b[len(b)-1]|0x20 && strings.EqualFold(a, b)
}

func attributeSize(name string, values []string) (content, set int) {
	for _, value := range values {
		set += ber.Size(len(value))
	}
	return ber.Size(len(name)) + ber.Size(set), set
}

func appendAttribute(dst []byte, name string, values ...string) []byte {
	content, set := attributeSize(name, values)
	if content > 1024 && content > cap(dst)-len(dst) { // at one go, with room for what follows
		dst = slices.Grow(dst, content+1024)
	}
	dst = ber.AppendHeader(ber.AppendString(ber.AppendHeader(dst, ber.Sequence, content), ber.OctetString, name), ber.Set, set)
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
				encoded = rest
				if !yield(name, values) {
					return
				}
			}
		}
	}
}

// Values returns the values of the attribute with that name, in the schema's
// spelling but in any case. Subtypes are not included.
func (e Entry) Values(name string) Values {
	if e.lacks&bitOf(name) != 0 {
		return Values{}
	}
	if values := find(e.user, name); values.encoded != "" {
		return values
	}
	return find(e.operational, name)
}

// Has reports whether the entry has values of the named attribute.
func (e Entry) Has(name string) bool { return e.Values(name).encoded != "" }

// First returns the first value of the named attribute, or "".
func (e Entry) First(name string) string {
	encoded := e.Values(name).encoded
	if encoded != "" {
		encoded, _ = ber.Cut(encoded)
	}
	return encoded
}

// HasAny reports whether the entry has a user attribute of one of the types,
// with any options. Subtypes are not included.
func (e Entry) HasAny(types []*AttributeType) bool {
	if !slices.ContainsFunc(types, func(t *AttributeType) bool { return e.lacks&bitOf(t.name) == 0 }) {
		return false
	}
	for encoded := e.user; encoded != ""; {
		var attribute string
		attribute, encoded = ber.Cut(encoded)
		stored, _ := ber.Cut(attribute)
		for _, t := range types {
			if n := len(t.name); len(stored) >= n && stored[n-1] == t.name[n-1] && stored[:n] == t.name && (len(stored) == n || stored[n] == ';') {
				return true
			}
		}
	}
	return false
}

// WithOperational returns the entry with further operational attributes.
func (e Entry) WithOperational(attributes ...Attribute) Entry {
	encoded := append(make([]byte, 0, len(e.operational)+256), e.operational...)
	for _, a := range attributes {
		encoded = appendAttribute(encoded, a.Name, a.Values...)
		e.lacks &^= bitOf(a.Name)
	}
	e.operational = string(encoded)
	return e
}

// Rewrite passes the values of the user attributes that concerns picks through
// rewrite, which drops one by returning "". It allocates only if one changes.
func (e Entry) Rewrite(concerns func(name string) bool, rewrite func(name, value string) string) Entry {
	if len(e.user) < memo.Large {
		return e.rewritten(concerns, rewrite)
	}
	// Readers for whom the same values change share the result.
	inputs, count := []string{"rewrite", e.user}, 0
	e.rewritten(concerns, func(name, value string) string {
		count++
		if shown := rewrite(name, value); shown != value {
			inputs = append(inputs, name, value, strconv.Itoa(count), shown)
		}
		return value
	})
	if len(inputs) > 2 {
		e.user = memo.Shared(func() string { return e.rewritten(concerns, rewrite).user }, inputs...)
	}
	return e
}

func (e Entry) rewritten(concerns func(name string) bool, rewrite func(name, value string) string) Entry {
	var (
		out  []byte
		done int
	)
	for rest := e.user; rest != ""; {
		start := len(e.user) - len(rest)
		var attribute string
		attribute, rest = ber.Cut(rest)
		description, set := ber.Cut(attribute)
		name := description
		if options := strings.IndexByte(name, ';'); options >= 0 {
			name = name[:options]
		}
		if !concerns(name) {
			continue
		}
		values, _ := ber.Cut(set)
		if rewritten, changed := (Values{values}).rewrite(name, rewrite); changed {
			out, done = append(out, e.user[done:start]...), len(e.user)-len(rest)
			if len(rewritten) > 0 {
				out = appendAttribute(out, description, rewritten...)
			}
		}
	}
	if done > 0 {
		e.user = string(append(out, e.user[done:]...))
	}
	return e
}

// rewrite keeps one of the values that come out equal.
func (v Values) rewrite(name string, rewrite func(name, value string) string) (values []string, changed bool) {
	if !v.holdOne(func(value string) bool { return rewrite(name, value) != value }) {
		return nil, false
	}
	seen := map[string]bool{"": true}
	for _, value := range v.Slice() {
		if value = rewrite(name, value); !seen[value] {
			values, seen[value] = append(values, value), true
		}
	}
	return values, true
}

// Equal reports whether the entries have the same bytes in the same order.
func (e Entry) Equal(other Entry) bool {
	return e.DN == other.DN && e.user == other.user && (e.operational == other.operational || spelt(e.operational) == spelt(other.operational))
}

// Without returns the part of e whose values other lacks, compared as bytes.
func (e Entry) Without(other Entry) Entry {
	e.user, e.operational = subtract(e.user, other.user), subtract(e.operational, other.operational)
	return e
}

func subtract(encoded, other string) string {
	if other == "" || encoded == "" {
		return encoded
	}
	// Two states of an entry mostly list the same attributes in the same order.
	var (
		out    []byte
		byName map[string]Values
	)
	for rest := other; encoded != ""; {
		var name, theirName string
		var values, theirs Values
		name, values, encoded = cutAttribute(encoded)
		if byName == nil && rest != "" {
			theirName, theirs, rest = cutAttribute(rest)
		}
		if theirName != name {
			if byName == nil {
				byName = maps.Collect(Entry{user: other}.Attributes())
			}
			theirs = byName[name]
		}
		if left := values.without(theirs); len(left) > 0 {
			out = appendAttribute(out, name, left...)
		}
	}
	return string(out)
}

// without first passes over the values that both lists start with, and looks
// whether the rest differ only in their first: so it is for a large group that
// gained or lost a member.
func (v Values) without(other Values) (left []string) {
	ours, theirs := v.encoded, other.encoded
	if ours == theirs {
		return nil
	}
	for ours != "" && theirs != "" {
		value, ourRest := ber.Cut(ours)
		theirValue, theirRest := ber.Cut(theirs)
		switch {
		case value == theirValue:
			ours, theirs = ourRest, theirRest
		case ourRest == theirs || ourRest == theirRest:
			return []string{value}
		case ours == theirRest:
			return nil
		default:
			shared := map[string]bool{}
			for value := range (Values{theirs}).All() {
				shared[value] = true
			}
			return slices.DeleteFunc(Values{ours}.Slice(), func(value string) bool { return shared[value] })
		}
	}
	return Values{ours}.Slice()
}

// User returns the entry without its operational attributes.
func (e Entry) User() Entry { return Entry{DN: e.DN, user: e.user, lacks: e.lacks} }

// Operational returns the entry with only those.
func (e Entry) Operational() Entry { return Entry{DN: e.DN, operational: e.operational} }

// UserSize returns the bytes of the name and of the user attributes, as LDAP encodes them.
func (e Entry) UserSize() int { return len(e.DN.text) + len(e.user) }

// BERSize returns how much AppendBER appends.
func (e Entry) BERSize() int {
	return ber.Size(len(e.DN.text)) + ber.Size(len(e.user)+speltSize(e.operational))
}

// AppendBER appends the content of a SearchResultEntry (RFC 4511 section
// 4.5.2): the name, then the attributes.
func (e Entry) AppendBER(dst []byte) []byte {
	return appendSpelt(append(e.AppendBERHead(dst), e.user...), e.operational)
}

// AppendBERHead appends what AppendBER does before the parts that Encoded returns.
func (e Entry) AppendBERHead(dst []byte) []byte {
	return ber.AppendHeader(ber.AppendString(dst, ber.OctetString, e.DN.text), ber.Sequence, len(e.user)+speltSize(e.operational))
}

// Encoded returns the attributes as LDAP encodes them, without a copy of the user's.
func (e Entry) Encoded() (user, operational string) { return e.user, spelt(e.operational) }

// Compact returns the entry in the least memory, all of it its own.
func (e Entry) Compact() Entry {
	operational := appendStamped(make([]byte, 0, 512), e.operational)
	var all strings.Builder
	all.Grow(len(e.DN.key) + len(e.DN.text) + len(e.user) + len(operational))
	all.WriteString(e.DN.key)
	all.WriteString(e.DN.text)
	all.WriteString(e.user)
	all.Write(operational)
	return entryIn(all.String(), e.DN, len(e.user), e.lacks)
}

// entryIn cuts up a name's key and text, and the attributes. In one piece they are read and collected as one.
func entryIn(all string, dn DN, userSize int, lacks nameSet) Entry {
	keyEnd, nameEnd := len(dn.key), len(dn.key)+len(dn.text)
	return Entry{DN: DN{all[keyEnd:nameEnd], all[:keyEnd]}, user: all[nameEnd : nameEnd+userSize], operational: all[nameEnd+userSize:], lacks: lacks}
}

// Interned returns the entry in the memory of an equal one, if it is large and there is one.
func (e Entry) Interned() Entry {
	if e.BERSize() >= memo.Large { // its small parts must not keep the rest of their memory
		e.DN = DN{strings.Clone(e.DN.text), strings.Clone(e.DN.key)}
		e.user, e.operational = detached(e.user), detached(e.operational)
	}
	return e
}

func detached(encoded string) string {
	if len(encoded) < memo.Large {
		return strings.Clone(encoded)
	}
	return memo.Intern(encoded)
}

// DecodeEntry reverses AppendBER. The entry shares the memory of encoded.
func (s *Schema) DecodeEntry(encoded string) (Entry, error) {
	var fault error
	d := ber.NewDecoder(encoded, &fault)
	name, list := d.String(ber.OctetString), d.Enter(ber.Sequence)
	all, userLength, has := list.Rest(), 0, nameSet(0)
	for list.More() {
		attribute := list.Enter(ber.Sequence)
		stored := attribute.String(ber.OctetString)
		for values := attribute.Enter(ber.Set); values.More(); {
			values.String(ber.OctetString)
		}
		t := s.typeOf(stored)
		if t == nil || t.name != stored && !(Description{Type: t}).covers(stored) {
			list.Fail(fmt.Errorf("%s has the attribute %s, which the schema lacks or spells differently", name, stored))
			break
		}
		has |= bitOf(t.name)
		if len(stored) > len(t.name) {
			has |= bitOf(stored)
		}
		if !t.operational {
			userLength = len(all) - len(list.Rest())
		}
	}
	if fault != nil {
		return Entry{}, fault
	}
	dn, err := s.ParseDN(name)
	return Entry{DN: dn, user: all[:userLength], operational: all[userLength:], lacks: ^has}, err
}
