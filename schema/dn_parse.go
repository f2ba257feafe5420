package schema

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/muster/internal/wire/ber"
	"example.com/muster/result"
)

// ParseDN reads a name in the form of RFC 4514. Like older RFCs it also takes
// spaces around separators, semicolons for commas, and quoted values.
func (s *Schema) ParseDN(text string) (DN, error) {
	dn, err := s.parseDN(text, false)
	if err != nil {
		return DN{}, result.Errorf(result.InvalidDNSyntax, "invalid DN %.200q: %v", text, err)
	}
	return dn, nil
}

// MustParseDN is ParseDN for a name that is part of the program.
func (s *Schema) MustParseDN(text string) DN {
	dn, err := s.ParseDN(text)
	if err != nil {
		panic(err)
	}
	return dn
}

func (s *Schema) tidyDN(value string) (string, bool) {
	dn, err := s.parseDN(value, false)
	return dn.text, err == nil
}

func (s *Schema) normalizeDN(value string) (string, bool) {
	dn, err := s.parseDN(value, false)
	return dn.key, err == nil
}

// namePart is one type=value of a DN.
type namePart struct {
	rdn           int
	name          string
	value, normal string
}

// parseDN is told whether text is itself a value inside another DN.
func (s *Schema) parseDN(text string, nested bool) (DN, error) {
	if dn, isPlain := parsePlainDN(text); isPlain {
		return dn, nil
	}
	rest := strings.TrimLeft(text, " ")
	if rest == "" {
		return DN{}, nil
	}
	parts := make([]namePart, 0, 8)
	for rdn := 0; ; rest = rest[1:] {
		part, after, err := s.cutNamePart(rest, nested)
		if err != nil {
			return DN{}, err
		}
		part.rdn, rest = rdn, after
		parts = append(parts, part)
		if rest == "" {
			break
		}
		if rest[0] != '+' {
			rdn++
		}
	}
	if parts[len(parts)-1].rdn < len(parts)-1 {
		slices.SortFunc(parts, func(a, b namePart) int { return cmp.Or(a.rdn-b.rdn, strings.Compare(a.name, b.name)) })
		for i, part := range parts[1:] {
			if part.rdn == parts[i].rdn && part.name == parts[i].name {
				return DN{}, fmt.Errorf("%s appears twice in one RDN", part.name)
			}
		}
	}
	return joinNameParts(parts), nil
}

// plainBytes maps each byte that needs no escaping or preparing to its normal form.
var plainBytes = func() (table [256]byte) {
	for _, c := range []byte(letters + digits + "-._") {
		table[c] = strings.ToLower(string(c))[0]
	}
	return table
}()

// parsePlainDN reads quickly the names that nearly all requests have: the usual
// types in the schema's spelling, with values of plain bytes.
func parsePlainDN(text string) (dn DN, isPlain bool) {
	var buffer [2 * maxPlainDN]byte
	if len(text) >= maxPlainDN || !writePlainKey(buffer[len(text):][:len(text)+1], text) {
		return dn, false
	}
	copy(buffer[:], text)
	joined := string(buffer[:2*len(text)+1])
	return DN{joined[:len(text)], joined[len(text):]}, true
}

const maxPlainDN = 128

// AppendPlainKey appends the Key of a name, if that is one of the usual ones and fits the room in dst.
// It spares a lookup the allocation of ParseDN.
func AppendPlainKey(dst []byte, text string) (_ []byte, ok bool) {
	end := len(dst) + len(text) + 1
	if end > cap(dst) || !writePlainKey(dst[len(dst):end], text) {
		return dst, false
	}
	return dst[:end], true
}

// writePlainKey fills a key, which is one byte longer than the text.
func writePlainKey(key []byte, text string) (isPlain bool) {
	for rest, more := text, true; more; {
		var rdn string
		rdn, rest, more = strings.Cut(rest, ",")
		if len(rdn) < len("cn=x") || rdn[:3] != "cn=" && rdn[:3] != "ou=" && rdn[:3] != "dc=" && (len(rdn) == 4 || rdn[:4] != "uid=") {
			return false
		}
		normal := key[len(key)-len(rdn)-1:]
		key = key[:len(key)-len(normal)]
		for i := copy(normal, rdn[:strings.IndexByte(rdn, '=')+1]); i < len(rdn); i++ {
			if normal[i] = plainBytes[rdn[i]]; normal[i] == 0 {
				return false
			}
		}
		normal[len(rdn)] = ','
	}
	return true
}

func joinNameParts(parts []namePart) DN {
	out := make([]byte, 0, 256)
	for i, part := range parts {
		if i > 0 {
			out = append(out, separator(part, parts[i-1]))
		}
		out = appendNamePart(out, part.name, part.value)
	}
	textLength := len(out)
	for i, part := range slices.Backward(parts) {
		out = append(appendNamePart(out, part.name, part.normal), ',')
		if i > 0 {
			out[len(out)-1] = separator(part, parts[i-1])
		}
	}
	both := string(out)
	return DN{both[:textLength], both[textLength:]}
}

func separator(a, b namePart) byte {
	if a.rdn == b.rdn {
		return '+'
	}
	return ','
}

func appendNamePart(dst []byte, name, value string) []byte {
	const hexDigits = "0123456789ABCDEF"
	dst = append(append(dst, name...), '=')
	for i := range len(value) {
		c, escape := value[i], false
		switch c {
		case '"', '+', ',', ';', '<', '=', '>', '\\':
			escape = true
		case ' ':
			escape = i == 0 || i == len(value)-1
		case '#':
			escape = i == 0
		}
		if escape || c < ' ' {
			dst = append(dst, '\\', hexDigits[c>>4], hexDigits[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// cutNamePart reads type=value. The rest is empty or starts with a separator.
func (s *Schema) cutNamePart(text string, nested bool) (part namePart, rest string, err error) {
	name, rest, found := strings.Cut(text, "=")
	if !found {
		return part, "", fmt.Errorf("%.40q is not of the form attribute=value", text)
	}
	t := s.AttributeType(strings.TrimSpace(name))
	if t == nil {
		return part, "", fmt.Errorf("%.40q is not an attribute type in the schema", strings.TrimSpace(name))
	}
	value, rest, err := cutDNValue(strings.TrimLeft(rest, " "))
	if err != nil {
		return part, "", err
	}
	// Each level of DN inside DN multiplies the cost of parsing, so one is all.
	if t.holdsDN() {
		if nested {
			return part, "", errors.New("DNs nest only one level deep")
		}
		inner, _ := cutUID(value)
		if _, err := s.parseDN(inner, true); err != nil {
			return part, "", fmt.Errorf("in the value of %s: %w", t.name, err)
		}
	}
	if _, ok := t.syntax.accept(value); !ok || value == "" || !utf8.ValidString(value) {
		return part, "", fmt.Errorf("%.40q is not a valid value of %s", value, t.name)
	}
	return namePart{name: t.name, value: value, normal: t.identity(value)}, rest, nil
}

// holdsDN reports whether checking or comparing a value parses it as a DN.
func (t *AttributeType) holdsDN() bool {
	return t.syntax.holdsDN || t.equality != nil && (t.equality.syntax == standardSyntax+"12" || t.equality.syntax == standardSyntax+"34")
}

func cutDNValue(text string) (value, rest string, err error) {
	stop := indexOfSpecial(text)
	switch {
	case strings.HasPrefix(text, "#"):
		value, err = decodeBERValue(strings.TrimRight(text[1:stop], " "))
		rest = text[stop:]
	case strings.HasPrefix(text, `"`):
		if value, rest, err = unescapeUntil(text[1:], `"`, true); err == nil && rest == "" {
			return "", "", errors.New("a quote is not closed")
		}
		rest = strings.TrimLeft(strings.TrimPrefix(rest, `"`), " ")
	case stop < len(text) && text[stop] == '\\':
		value, rest, err = unescapeUntil(text, `,;+"<>`, false)
	default:
		value, rest = strings.TrimRight(text[:stop], " "), text[stop:]
	}
	if err == nil && rest != "" && rest[0] != ',' && rest[0] != '+' && rest[0] != ';' {
		err = fmt.Errorf("%q must be escaped with a backslash", rest[0])
	}
	return value, rest, err
}

func indexOfSpecial(text string) int {
	for i := range len(text) {
		switch text[i] {
		case ',', ';', '+', '"', '<', '>', '\\':
			return i
		}
	}
	return len(text)
}

// unescapeUntil reads up to one of stops, and drops trailing spaces that are
// neither escaped nor quoted.
func unescapeUntil(text, stops string, quoted bool) (value, rest string, err error) {
	var out []byte
	significant := 0
	for text != "" && strings.IndexByte(stops, text[0]) < 0 {
		c, size := text[0], 1
		if c == '\\' {
			if decoded, ok := decodeHexPair(text[1:]); ok {
				c, size = decoded, 3
			} else if len(text) > 1 && strings.IndexByte(` "#+,;<=>\`, text[1]) >= 0 {
				c, size = text[1], 2
			} else {
				return "", "", errors.New("a backslash must be followed by a special character or two hex digits")
			}
		}
		out, text = append(out, c), text[size:]
		if c != ' ' || size > 1 || quoted {
			significant = len(out)
		}
	}
	return string(out[:significant]), text, nil
}

func decodeHexPair(text string) (byte, bool) {
	var decoded [1]byte
	n, _ := hex.Decode(decoded[:], []byte(text[:min(2, len(text))]))
	return decoded[0], n == 1
}

// decodeBERValue reads the hex of a BER string (RFC 4514 section 2.4).
func decodeBERValue(hexText string) (string, error) {
	encoded, err := hex.DecodeString(hexText)
	d := ber.NewDecoder(string(encoded), &err)
	// OCTET STRING, and the UTF8, Numeric, Printable, IA5 and Visible strings.
	isString := strings.IndexByte("\x04\x0c\x12\x13\x16\x1a", d.Peek()) >= 0
	value := d.String(d.Peek())
	if isString && err == nil && !d.More() {
		return value, nil
	}
	return "", errors.New(`a value that starts with # must be a BER string in hex; write \# for the character`)
}
