package schema

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

func prepareExact(value string) (string, bool)  { return prepare(value, false) }
func prepareFolded(value string) (string, bool) { return prepare(value, true) }

// prepare is the string preparation of RFC 4518: it maps characters, folds
// case if asked to, applies NFKC, and leaves one space between words.
func prepare(value string, fold bool) (string, bool) {
	if isWord, hasUpper := scanWord(value); isWord {
		if fold && hasUpper {
			return strings.ToLower(value), true
		}
		return value, true
	}
	if !isText(value) {
		return "", false
	}
	value = norm.NFKC.String(strings.Map(mapCharacter, value))
	if fold {
		// Folding can undo the normal form. It also swaps the cases of
		// Cherokee each time, which ToLower settles.
		value = norm.NFKC.String(strings.ToLower(cases.Fold().String(value)))
	}
	if value = strings.Join(strings.Fields(value), " "); value == "" {
		return " ", true
	}
	return value, true
}

func isOneASCIIWord(value string) bool {
	isWord, _ := scanWord(value)
	return isWord
}

// scanWord reports whether a value is printable ASCII without spaces.
func scanWord(value string) (isWord, hasUpper bool) {
	for _, c := range []byte(value) {
		if c <= ' ' || c >= utf8.RuneSelf-1 {
			return false, false
		}
		hasUpper = hasUpper || c-'A' <= 'Z'-'A'
	}
	return value != "", hasUpper
}

// mapCharacter is RFC 4518 section 2.2.
func mapCharacter(r rune) rune {
	switch {
	case unicode.IsSpace(r):
		return ' '
	case r < utf8.RuneSelf && !unicode.IsControl(r):
		return r
	case r == '\u034f', r == '\u1806', r == '\ufffc', unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector):
		return -1
	}
	return r
}

func onlyASCII(convert converter) converter {
	return func(value string) (string, bool) {
		if value == "" || !isASCII(value) {
			return "", value == ""
		}
		return convert(value)
	}
}

// prepareNumeric is RFC 4518 section 2.6.2.
func prepareNumeric(value string) (string, bool) {
	return strings.ReplaceAll(value, " ", ""), isNumericString(value)
}

// prepareTelephone is RFC 4518 section 2.6.3.
func prepareTelephone(value string) (string, bool) {
	value, ok := prepareFolded(value)
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" -\u058a\u2010\u2212", r) {
			return -1
		}
		return r
	}, value), ok
}

// prepareList prepares each line of a postal address.
func prepareList(value string) (string, bool) {
	value, ok := prepareFolded(value)
	lines := strings.Split(value, "$")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return strings.Join(lines, "$"), ok
}
