package registry

import (
	"slices"

	"example.com/muster/schema"
)

// IsDeclared reports whether an attribute is one that a file of the desired
// state speaks for: neither derived, nor an operator's musterDisabled.
func IsDeclared(attribute string) bool { return !isDerived(attribute) && attribute != "musterDisabled" }

// AsStored gives a draft the defaults and canonical values that the server
// would, so that it can be compared with a stored entry.
func AsStored(s *schema.Schema, draft *schema.Draft) error {
	for _, k := range []kind{service, instance} {
		if slices.ContainsFunc(draft.Values("objectClass"), func(class string) bool { return s.IsA(class, kindClasses[k]) }) {
			return complete(draft, k)
		}
	}
	return nil
}

// complete stores the defaults with the entry, so that filters find them.
func complete(draft *schema.Draft, k kind) error {
	switch k {
	case service:
		setDefault(draft, "musterProtocol", "tcp")
	case instance:
		setDefault(draft, "musterStatus", "up")
		setDefault(draft, "musterWeight", "100")
		setDefault(draft, "musterPriority", "0")
		return canonicalizeAddresses(draft)
	default:
	}
	return nil
}

func setDefault(draft *schema.Draft, attribute, value string) {
	if draft.First(attribute) == "" {
		draft.Set(attribute, value)
	}
}
