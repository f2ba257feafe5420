package schema

import (
	"slices"

	"example.com/muster/internal/wire/ber"
)

// Every stored entry has these operational attributes, and few searches ask for them. So a stored
// entry keeps each as a stamp: its one value, under a tag that stands for the name.
var stampNames = [...]string{"creatorsName", "createTimestamp", "modifiersName", "modifyTimestamp", "structuralObjectClass", "entryUUID", "entryCSN"}

// The first two are mostly equal to the next two. Such a stamp is empty, and its twin comes later in the entry.
const twins = 2

func isStamp(encoded string) bool { return encoded[0] != ber.Sequence }

func stampName(encoded string) string { return stampNames[encoded[0]-ber.Context] }

func cutStamp(encoded string) (name string, values Values, rest string) {
	value, rest := ber.Cut(encoded)
	if value == "" {
		return stampName(encoded), find(rest, stampNames[encoded[0]-ber.Context+twins]), rest
	}
	return stampName(encoded), Values{encoded[:len(encoded)-len(rest)]}, rest
}

// appendStamp is appendAttribute, but makes a stamp where it can. later returns the only value of an attribute that follows, or "".
func appendStamp(dst []byte, name, value string, later func(name string) string) []byte {
	i := slices.Index(stampNames[:], name)
	switch {
	case i < 0 || value == "":
		return appendAttribute(dst, name, value)
	case i < twins && later(stampNames[i+twins]) == value:
		value = ""
	}
	return ber.AppendString(dst, ber.Context+byte(i), value)
}

// appendStamped appends attributes, with stamps for those that can be.
func appendStamped(dst []byte, encoded string) []byte {
	for encoded != "" {
		name, values, rest := cutAttribute(encoded)
		if value := values.only(); value != "" {
			dst = appendStamp(dst, name, value, func(name string) string { return find(rest, name).only() })
		} else {
			dst = append(dst, encoded[:len(encoded)-len(rest)]...)
		}
		encoded = rest
	}
	return dst
}

// appendFirst appends the first of some attributes as LDAP encodes it.
func appendFirst(dst []byte, encoded string) (_ []byte, rest string) {
	if isStamp(encoded) {
		name, values, rest := cutStamp(encoded)
		return appendAttribute(dst, name, values.only()), rest
	}
	_, rest = ber.Cut(encoded)
	return append(dst, encoded[:len(encoded)-len(rest)]...), rest
}

// appendSpelt appends all of them so.
func appendSpelt(dst []byte, encoded string) []byte {
	for encoded != "" {
		dst, encoded = appendFirst(dst, encoded)
	}
	return dst
}

// speltSize returns how much appendSpelt appends.
func speltSize(encoded string) (size int) {
	for encoded != "" {
		name, values, rest := cutAttribute(encoded)
		if isStamp(encoded) {
			size += ber.Size(ber.Size(len(name)) + ber.Size(len(values.encoded)))
		} else {
			size += len(encoded) - len(rest)
		}
		encoded = rest
	}
	return size
}

func spelt(encoded string) string {
	if speltSize(encoded) == len(encoded) { // and may be large
		return encoded
	}
	return string(appendSpelt(make([]byte, 0, 512), encoded))
}
