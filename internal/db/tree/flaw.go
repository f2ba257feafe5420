package tree

import (
	"strings"

	"example.com/muster/internal/wire/ber"
	"example.com/muster/schema"
)

// Flaw says why a replicated entry, which cannot be refused, is kept out of
// DNS. It is immutable.
type Flaw struct {
	Reason string
	// Incomplete is set if values were left out, so only the provider can mend it.
	Incomplete bool
}

// Equal reports whether two flaws, either of which may be nil, are the same.
func (f *Flaw) Equal(other *Flaw) bool {
	return f == other || f != nil && other != nil && *f == *other
}

// Encode returns what is stored after the entry: nothing for a nil Flaw.
func (f *Flaw) Encode() string {
	if f == nil {
		return ""
	}
	return string(ber.AppendBool(ber.AppendString(nil, ber.OctetString, f.Reason), ber.Boolean, f.Incomplete))
}

// DecodeFlaw reverses Encode.
func DecodeFlaw(encoded string) (*Flaw, error) {
	if encoded == "" {
		return nil, nil
	}
	var fault error
	d := ber.NewDecoder(encoded, &fault)
	flaw := &Flaw{Reason: strings.Clone(d.String(ber.OctetString)), Incomplete: d.Bool(ber.Boolean)}
	return flaw, fault
}

// FlawAfter returns the flaw that follows an encoded entry, or nil.
func FlawAfter(encoded string) (*Flaw, error) {
	var fault error
	d := ber.NewDecoder(encoded, &fault)
	d.String(ber.OctetString)
	d.String(ber.Sequence)
	if fault != nil {
		return nil, fault
	}
	return DecodeFlaw(d.Rest())
}

func (t *Tree) trackFlaw(before, after *Node) {
	if after != nil && after.Flaw != nil {
		t.flawed.Set(after.DN.Key(), after)
	} else if before != nil && before.Flaw != nil {
		t.flawed.Delete(before.DN.Key())
	}
}

// Flaws returns the number of entries with a Flaw.
func (t *Tree) Flaws() int { return t.flawed.Len() }

// FlawedChildren returns the entries directly below dn that have a Flaw.
func (t *Tree) FlawedChildren(dn schema.DN) (children []*Node) {
	t.flawed.Ascend(dn.Key(), func(key string, node *Node) bool {
		if node.DN.Parent().Equal(dn) {
			children = append(children, node)
		}
		return strings.HasPrefix(key, dn.Key())
	})
	return children
}
