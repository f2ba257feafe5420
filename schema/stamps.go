package schema

import (
	"slices"

	"example.com/muster/internal/wire/ber"
)

// Every stored entry has these operational attributes, and few searches ask for them. So a stored
// entry keeps each as a stamp: its one value, under a tag that stands for the name.
var stampNames = [...]string{"structuralObjectClass", "entryUUID", "creatorsName", "createTimestamp", "entryCSN", "modifiersName", "modifyTimestamp"}

func isStamp(encoded string) bool { return encoded[0] != ber.Sequence }

func cutStamp(encoded string) (name string, values Values, rest string) {
	_, rest = ber.Cut(encoded)
	return stampNames[encoded[0]-ber.Context], Values{encoded[:len(encoded)-len(rest)]}, rest
}

// appendOperational is appendAttribute, but makes a stamp where it can.
func appendOperational(dst []byte, name string, values ...string) []byte {
	if i := slices.Index(stampNames[:], name); i >= 0 && len(values) == 1 {
		return ber.AppendString(dst, ber.Context+byte(i), values[0])
	}
	return appendAttribute(dst, name, values...)
}

// appendStamped appends attributes, with stamps for those that can be.
func appendStamped(dst []byte, encoded string) []byte {
	for encoded != "" {
		name, values, rest := cutAttribute(encoded)
		if value, isSingle := values.single(); isSingle {
			dst = appendOperational(dst, name, value)
		} else {
			dst = append(dst, encoded[:len(encoded)-len(rest)]...)
		}
		encoded = rest
	}
	return dst
}

// appendSpelt appends attributes as LDAP encodes them.
func appendSpelt(dst []byte, encoded string) []byte {
	for encoded != "" {
		content, rest := ber.Cut(encoded)
		if isStamp(encoded) {
			dst = appendAttribute(dst, stampNames[encoded[0]-ber.Context], content)
		} else {
			dst = append(dst, encoded[:len(encoded)-len(rest)]...)
		}
		encoded = rest
	}
	return dst
}

// speltSize returns how much appendSpelt appends.
func speltSize(encoded string) (size int) {
	for encoded != "" {
		content, rest := ber.Cut(encoded)
		element := len(encoded) - len(rest)
		if isStamp(encoded) {
			element = ber.Size(ber.Size(len(stampNames[encoded[0]-ber.Context])) + ber.Size(ber.Size(len(content))))
		}
		size, encoded = size+element, rest
	}
	return size
}

func spelt(encoded string) string {
	if speltSize(encoded) == len(encoded) { // and may be large
		return encoded
	}
	return string(appendSpelt(make([]byte, 0, 512), encoded))
}
