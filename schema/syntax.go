package schema

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// syntax says what values an attribute may hold (RFC 4517 section 3).
type syntax struct {
	oid, name string
	// accept returns a valid value as it is to be stored.
	accept converter
	// binary syntaxes travel with the option ;binary (RFC 4522).
	binary bool
	// holdsDN is set if accept parses a DN.
	holdsDN bool
}

// converter rewrites a value, or says that it is not of the expected form.
type converter func(value string) (string, bool)

func (s *syntax) String() string {
	return fmt.Sprintf("( %s DESC '%s' )", s.oid, quotedEscaper.Replace(s.name))
}

const (
	standardSyntax = "1.3.6.1.4.1.1466.115.121.1."
	uuidSyntax     = "1.3.6.1.1.16.1"
	csnSyntax      = "1.3.6.1.4.1.4203.666.11.2.1"
)

// where accepts, unchanged, the values that are valid.
func where(valid func(string) bool) converter {
	return func(value string) (string, bool) { return value, valid(value) }
}

// convertible accepts, unchanged, the values that convert accepts.
func convertible(convert converter) converter {
	return where(func(value string) bool { _, ok := convert(value); return ok })
}

func anyOctets(value string) (string, bool) { return value, true }

// builtInSyntaxes checks as plain text those whose inner structure nothing matches on.
func (s *Schema) builtInSyntaxes() []*syntax {
	const std = standardSyntax
	text, printable, ascii := where(isText), where(isPrintable), where(isASCII)
	return []*syntax{
		{oid: std + "3", name: "Attribute Type Description", accept: text},
		{oid: std + "4", name: "Audio", accept: anyOctets},
		{oid: std + "5", name: "Binary", accept: anyOctets},
		{oid: std + "6", name: "Bit String", accept: where(isBitString)},
		{oid: std + "7", name: "Boolean", accept: where(isBoolean)},
		{oid: std + "8", name: "Certificate", accept: anyOctets, binary: true},
		{oid: std + "9", name: "Certificate List", accept: anyOctets, binary: true},
		{oid: std + "10", name: "Certificate Pair", accept: anyOctets, binary: true},
		{oid: std + "11", name: "Country String", accept: where(func(v string) bool { return len(v) == 2 && isPrintable(v) })},
		{oid: std + "12", name: "DN", accept: s.tidyDN, holdsDN: true},
		{oid: std + "13", name: "Data Quality", accept: text},
		{oid: std + "14", name: "Delivery Method", accept: where(isDeliveryMethod)},
		{oid: std + "15", name: "Directory String", accept: text},
		{oid: std + "16", name: "DIT Content Rule Description", accept: text},
		{oid: std + "17", name: "DIT Structure Rule Description", accept: text},
		{oid: std + "19", name: "DSA Quality", accept: text},
		{oid: std + "21", name: "Enhanced Guide", accept: text},
		{oid: std + "22", name: "Facsimile Telephone Number", accept: printableList},
		{oid: std + "23", name: "Fax", accept: anyOctets},
		{oid: std + "24", name: "Generalized Time", accept: convertible(normalizeTime)},
		{oid: std + "25", name: "Guide", accept: text},
		{oid: std + "26", name: "IA5 String", accept: ascii},
		{oid: std + "27", name: "Integer", accept: where(isInteger)},
		{oid: std + "28", name: "JPEG", accept: anyOctets},
		{oid: std + "30", name: "Matching Rule Description", accept: text},
		{oid: std + "31", name: "Matching Rule Use Description", accept: text},
		{oid: std + "34", name: "Name And Optional UID", accept: withOptionalUID(s.tidyDN), holdsDN: true},
		{oid: std + "35", name: "Name Form Description", accept: text},
		{oid: std + "36", name: "Numeric String", accept: where(isNumericString)},
		{oid: std + "37", name: "Object Class Description", accept: text},
		{oid: std + "38", name: "OID", accept: where(isOID)},
		{oid: std + "39", name: "Other Mailbox", accept: ascii},
		{oid: std + "40", name: "Octet String", accept: anyOctets},
		{oid: std + "41", name: "Postal Address", accept: text},
		{oid: std + "42", name: "Protocol Information", accept: text},
		{oid: std + "43", name: "Presentation Address", accept: text},
		{oid: std + "44", name: "Printable String", accept: printable},
		{oid: std + "45", name: "Subtree Specification", accept: text},
		{oid: std + "49", name: "Supported Algorithm", accept: anyOctets, binary: true},
		{oid: std + "50", name: "Telephone Number", accept: printable},
		{oid: std + "51", name: "Teletex Terminal Identifier", accept: anyOctets},
		{oid: std + "52", name: "Telex Number", accept: printableList},
		{oid: std + "53", name: "UTC Time", accept: convertible(func(v string) (string, bool) { return normalizeTime("20" + v) })},
		{oid: std + "54", name: "LDAP Syntax Description", accept: text},
		{oid: std + "58", name: "Substring Assertion", accept: text},
		{oid: "1.3.6.1.1.1.0.0", name: "NIS Netgroup Triple", accept: where(isNetgroupTriple)},
		{oid: "1.3.6.1.1.1.0.1", name: "Boot Parameter", accept: ascii},
		{oid: "1.3.6.1.4.1.4203.666.2.7", name: "OpenLDAP Authorization Rule", accept: text},
		{oid: "1.3.6.1.4.1.4203.666.11.10.2.1", name: "Attribute Certificate", accept: anyOctets, binary: true},
		{oid: uuidSyntax, name: "UUID", accept: normalizeUUID},
		{oid: csnSyntax, name: "CSN", accept: printableOr("#")},
	}
}

const (
	digits       = "0123456789"
	letters      = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	printableSet = letters + digits + `'()+,-./:=? `
)

// madeOf reports whether value has at least one byte, and none outside set.
func madeOf(value, set string) bool { return value != "" && strings.Trim(value, set) == "" }

func printableOr(more string) converter {
	set := printableSet + more
	return where(func(value string) bool { return madeOf(value, set) })
}

func printableList(value string) (string, bool) { return value, madeOf(value, printableSet+"$") }

func isText(value string) bool      { return value != "" && utf8.ValidString(value) }
func isPrintable(value string) bool { return madeOf(value, printableSet) }
func isDigits(value string) bool {
	return value != "" && !strings.ContainsFunc(value, func(r rune) bool { return r < '0' || r > '9' })
}

func isNumericString(value string) bool { return madeOf(value, digits+" ") }
func isBoolean(value string) bool       { return value == "TRUE" || value == "FALSE" }
func isOID(value string) bool           { return isDescriptor(value) || isNumericOID(value) }

func isASCII(value string) bool {
	for i := range len(value) {
		if value[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func isInteger(value string) bool {
	magnitude := strings.TrimPrefix(value, "-")
	return value == "0" || isDigits(magnitude) && magnitude[0] != '0'
}

func isDescriptor(value string) bool {
	return madeOf(value, letters+digits+"-") && strings.Contains(letters, value[:1])
}

func isNumericOID(value string) bool {
	for arc := range strings.SplitSeq(value, ".") {
		if !isDigits(arc) {
			return false
		}
	}
	return strings.Contains(value, ".")
}

func isBitString(value string) bool {
	return len(value) >= 3 && value[0] == '\'' && strings.HasSuffix(value, "'B") &&
		strings.Trim(value[1:len(value)-2], "01") == ""
}

// isDeliveryMethod is RFC 4517 section 3.3.5.
func isDeliveryMethod(value string) bool {
	methods := []string{"any", "mhs", "physical", "telex", "teletex", "g3fax", "g4fax", "ia5", "videotex", "telephone"}
	for method := range strings.SplitSeq(strings.ToLower(value), "$") {
		if !slices.Contains(methods, strings.Trim(method, " ")) {
			return false
		}
	}
	return true
}

func isNetgroupTriple(value string) bool {
	return isASCII(value) && strings.HasPrefix(value, "(") && strings.HasSuffix(value, ")") && strings.Count(value, ",") == 2
}

// withOptionalUID converts the DN in "DN#'0101'B" and keeps the rest.
func withOptionalUID(convertDN converter) converter {
	return func(value string) (string, bool) {
		name, uid := cutUID(value)
		dn, ok := convertDN(name)
		if head, lookalike := cutUID(dn); lookalike != "" { // its # was escaped, and must stay so
			dn = head + `\23` + lookalike[1:]
		}
		return dn + uid, ok
	}
}

// cutUID splits a Name And Optional UID (RFC 4517 section 3.3.21) before its #.
func cutUID(value string) (dn, uid string) {
	i := strings.LastIndexByte(value, '#')
	if i < 0 || !isBitString(value[i+1:]) {
		return value, ""
	}
	if backslashes := i - len(strings.TrimRight(value[:i], `\`)); backslashes%2 == 1 {
		return value, ""
	}
	return value[:i], value[i:]
}
