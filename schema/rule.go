package schema

import (
	"cmp"
	"fmt"
	"math/big"
	"strings"

	"github.com/google/uuid"
)

type ruleUse int

const (
	equalityUse ruleUse = iota
	orderingUse
	substringsUse
	// extensibleUse is for rules that only an extensible filter can name.
	extensibleUse
)

var ruleKeywords = [...]string{equalityUse: "EQUALITY", orderingUse: "ORDERING", substringsUse: "SUBSTR"}

// matchingRule compares values by their normal forms (RFC 4517 section 4).
type matchingRule struct {
	oid, name, syntax string
	use               ruleUse
	normalize         converter
	// compare orders normal forms. An extensibleUse rule returns 0 for a match.
	compare func(value, assertion string) int
}

func (r *matchingRule) String() string {
	return fmt.Sprintf("( %s NAME '%s' SYNTAX %s )", r.oid, r.name, r.syntax)
}

func (s *Schema) builtInRules() []*matchingRule {
	const std = standardSyntax
	integer, bytewise := where(isInteger), strings.Compare
	asciiExact, asciiFolded := onlyASCII(prepareExact), onlyASCII(prepareFolded)
	return []*matchingRule{
		{"2.5.13.0", "objectIdentifierMatch", std + "38", equalityUse, s.normalizeOID, nil},
		{"2.5.13.1", "distinguishedNameMatch", std + "12", equalityUse, s.normalizeDN, nil},
		{"2.5.13.2", "caseIgnoreMatch", std + "15", equalityUse, prepareFolded, nil},
		{"2.5.13.3", "caseIgnoreOrderingMatch", std + "15", orderingUse, prepareFolded, bytewise},
		{"2.5.13.4", "caseIgnoreSubstringsMatch", std + "58", substringsUse, prepareFolded, nil},
		{"2.5.13.5", "caseExactMatch", std + "15", equalityUse, prepareExact, nil},
		{"2.5.13.6", "caseExactOrderingMatch", std + "15", orderingUse, prepareExact, bytewise},
		{"2.5.13.7", "caseExactSubstringsMatch", std + "58", substringsUse, prepareExact, nil},
		{"2.5.13.8", "numericStringMatch", std + "36", equalityUse, prepareNumeric, nil},
		{"2.5.13.9", "numericStringOrderingMatch", std + "36", orderingUse, prepareNumeric, bytewise},
		{"2.5.13.10", "numericStringSubstringsMatch", std + "58", substringsUse, prepareNumeric, nil},
		{"2.5.13.11", "caseIgnoreListMatch", std + "41", equalityUse, prepareList, nil},
		{"2.5.13.12", "caseIgnoreListSubstringsMatch", std + "58", substringsUse, prepareList, nil},
		{"2.5.13.13", "booleanMatch", std + "7", equalityUse, where(isBoolean), nil},
		{"2.5.13.14", "integerMatch", std + "27", equalityUse, integer, nil},
		{"2.5.13.15", "integerOrderingMatch", std + "27", orderingUse, integer, compareIntegers},
		{"2.5.13.16", "bitStringMatch", std + "6", equalityUse, where(isBitString), nil},
		{"2.5.13.17", "octetStringMatch", std + "40", equalityUse, anyOctets, nil},
		{"2.5.13.18", "octetStringOrderingMatch", std + "40", orderingUse, anyOctets, bytewise},
		{"2.5.13.19", "octetStringSubstringsMatch", std + "40", substringsUse, anyOctets, nil},
		{"2.5.13.20", "telephoneNumberMatch", std + "50", equalityUse, prepareTelephone, nil},
		{"2.5.13.21", "telephoneNumberSubstringsMatch", std + "58", substringsUse, prepareTelephone, nil},
		{"2.5.13.22", "presentationAddressMatch", std + "43", equalityUse, prepareFolded, nil},
		{"2.5.13.23", "uniqueMemberMatch", std + "34", equalityUse, withOptionalUID(s.normalizeDN), nil},
		{"2.5.13.24", "protocolInformationMatch", std + "42", equalityUse, prepareFolded, nil},
		{"2.5.13.27", "generalizedTimeMatch", std + "24", equalityUse, normalizeTime, nil},
		{"2.5.13.28", "generalizedTimeOrderingMatch", std + "24", orderingUse, normalizeTime, bytewise},
		{"2.5.13.29", "integerFirstComponentMatch", std + "27", equalityUse, firstComponent(integer), nil},
		{"2.5.13.30", "objectIdentifierFirstComponentMatch", std + "38", equalityUse, firstComponent(s.normalizeOID), nil},
		{"2.5.13.34", "certificateExactMatch", std + "8", equalityUse, anyOctets, nil},
		{"2.5.13.38", "certificateListExactMatch", std + "9", equalityUse, anyOctets, nil},
		{"2.5.13.45", "attributeCertificateExactMatch", "1.3.6.1.4.1.4203.666.11.10.2.1", equalityUse, anyOctets, nil},
		{"1.3.6.1.4.1.1466.109.114.1", "caseExactIA5Match", std + "26", equalityUse, asciiExact, nil},
		{"1.3.6.1.4.1.1466.109.114.2", "caseIgnoreIA5Match", std + "26", equalityUse, asciiFolded, nil},
		{"1.3.6.1.4.1.1466.109.114.3", "caseIgnoreIA5SubstringsMatch", std + "58", substringsUse, asciiFolded, nil},
		{"1.3.6.1.4.1.4203.1.2.1", "caseExactIA5SubstringsMatch", std + "58", substringsUse, asciiExact, nil},
		{"1.3.6.1.4.1.4203.666.4.12", "authzMatch", "1.3.6.1.4.1.4203.666.2.7", equalityUse, anyOctets, nil},
		{"1.3.6.1.1.16.2", "UUIDMatch", uuidSyntax, equalityUse, normalizeUUID, nil},
		{"1.3.6.1.1.16.3", "UUIDOrderingMatch", uuidSyntax, orderingUse, normalizeUUID, bytewise},
		{"1.3.6.1.4.1.4203.666.11.2.2", "CSNMatch", csnSyntax, equalityUse, anyOctets, nil},
		{"1.3.6.1.4.1.4203.666.11.2.3", "CSNOrderingMatch", csnSyntax, orderingUse, anyOctets, bytewise},
		{"1.2.840.113556.1.4.803", "integerBitAndMatch", std + "27", extensibleUse, integer, matchBits(true)},
		{"1.2.840.113556.1.4.804", "integerBitOrMatch", std + "27", extensibleUse, integer, matchBits(false)},
	}
}

// appliesTo reports whether an extensible filter may use the rule on the type.
func (r *matchingRule) appliesTo(t *AttributeType) bool {
	if r == t.equality || r == t.ordering || r == t.substrings || r.syntax == t.syntax.oid {
		return true
	}
	const std = standardSyntax
	switch t.syntax.oid { // the alternatives of Directory String
	case std + "11", std + "15", std + "44", std + "50":
		return r.syntax == std+"15" || r.syntax == std+"58"
	case std + "26":
		return r.syntax == std+"58"
	}
	return false
}

// normalizeOID gives a class or an attribute type the schema's spelling.
// RFC 4517 section 4.2.26 leaves an unknown name undefined.
func (s *Schema) normalizeOID(value string) (string, bool) {
	if class := lookUp(s.classes, value); class != nil {
		return class.name, true
	}
	if t := s.AttributeType(value); t != nil {
		return t.name, true
	}
	return value, isNumericOID(value)
}

// firstComponent converts the OID of "( OID ... )", or a bare one.
func firstComponent(convert converter) converter {
	return func(value string) (string, bool) {
		first, _, _ := strings.Cut(strings.TrimLeft(value, "( "), " ")
		return convert(first)
	}
}

func normalizeUUID(value string) (string, bool) {
	return strings.ToLower(value), len(value) == 36 && uuid.Validate(value) == nil
}

// compareIntegers orders decimal integers of any size.
func compareIntegers(a, b string) int {
	aNegative, bNegative := a[0] == '-', b[0] == '-'
	switch {
	case aNegative && bNegative:
		a, b = b, a
	case aNegative:
		return -1
	case bNegative:
		return 1
	}
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// maxArithmeticDigits bounds the integers that are converted to binary, which
// takes more than linear time.
const maxArithmeticDigits = 1000

func parseBig(value string) (*big.Int, bool) {
	if len(value) > maxArithmeticDigits {
		return nil, false
	}
	return new(big.Int).SetString(value, 10)
}

// matchBits tests for all, or for any, of the assertion's bits.
func matchBits(all bool) func(value, assertion string) int {
	return func(value, assertion string) int {
		have, haveOK := parseBig(value)
		want, wantOK := parseBig(assertion)
		if !haveOK || !wantOK {
			return 1
		}
		if shared := have.And(have, want); all && shared.Cmp(want) == 0 || !all && shared.Sign() != 0 {
			return 0
		}
		return 1
	}
}
