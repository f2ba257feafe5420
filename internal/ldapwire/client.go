package ldapwire

import (
	"example.com/muster/internal/ber"
	"example.com/muster/schema"
)

// EqualityAssertion is the value of an assertion control for (attribute=value).
func EqualityAssertion(attribute, value string) string {
	content := ber.AppendString(ber.AppendString(nil, ber.OctetString, attribute), ber.OctetString, value)
	return string(ber.AppendString(nil, ber.Context|ber.Constructed|byte(schema.Equality), string(content)))
}
