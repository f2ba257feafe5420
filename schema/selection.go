package schema

import (
	"slices"
	"strings"

	"example.com/muster/internal/util/memo"
)

// Selection is the attributes that a search asks for (RFC 4511 section 4.5.1.8).
type Selection struct {
	schema                  *Schema
	allUser, allOperational bool
	named                   []Description
	typesOnly               bool
}

// Select reads a search's attribute list: names, "*", "+" (RFC 3673), "@class"
// (RFC 4529) and "1.1". An empty list is "*"; unknown names are ignored.
func (s *Schema) Select(attributes []string, typesOnly bool) Selection {
	selection := Selection{schema: s, allUser: len(attributes) == 0, typesOnly: typesOnly}
	var expanded []*objectClass
	for _, name := range attributes {
		switch {
		case name == "*":
			selection.allUser = true
		case name == "+":
			selection.allOperational = true
		case strings.HasPrefix(name, "@"):
			if class := lookUp(s.classes, name[1:]); class != nil && !slices.Contains(expanded, class) {
				expanded = append(expanded, class)
				selection.allUser = selection.allUser || class.name == "extensibleObject" // RFC 4512 section 4.3
				for t := range class.required {
					selection.name(Description{Type: t})
				}
			}
		case name != "1.1":
			if description, err := s.Describe(name); err == nil {
				selection.name(description)
			}
		}
	}
	return selection
}

func (s *Selection) name(description Description) {
	if len(s.named) < maxAttributes && !slices.Contains(s.named, description) {
		s.named = append(s.named, description)
	}
}

// Includes reports whether attributes of the type are asked for.
func (s Selection) Includes(t *AttributeType) bool {
	return t.operational && s.allOperational || !t.operational && s.allUser || s.names(t.name)
}

// Names reports whether the type is asked for by name, and not only by "*" or "+".
func (s Selection) Names(t *AttributeType) bool { return s.names(t.name) }

func (s Selection) names(stored string) bool {
	for _, description := range s.named {
		if description.covers(stored) {
			return true
		}
	}
	return false
}

// Apply returns the selected part of the entry, less what is hidden.
func (s Selection) Apply(e Entry, hidden Hidden) Entry {
	e.user = s.pick(e.user, s.allUser, hidden)
	e.operational = s.pick(e.operational, s.allOperational, hidden)
	return e
}

func (s Selection) pick(encoded string, all bool, hidden Hidden) string {
	if all && hidden == nil && !s.typesOnly {
		return encoded
	}
	if !all && len(s.named) == 0 {
		return ""
	}
	if len(encoded) < memo.Large || s.typesOnly {
		return s.copyPicked(encoded, all, hidden)
	}
	// Readers who pick the same attributes share the result.
	var dropped []string
	for name := range (Entry{user: encoded}).Attributes() {
		if s.drops(name, all, hidden) {
			dropped = append(dropped, name)
		}
	}
	if dropped == nil {
		return encoded
	}
	return memo.Shared(func() string { return s.copyPicked(encoded, all, hidden) }, append([]string{"pick", encoded}, dropped...)...)
}

func (s Selection) drops(name string, all bool, hidden Hidden) bool {
	return !all && !s.names(name) || hidden != nil && hidden(s.schema.typeOf(name))
}

func (s Selection) copyPicked(encoded string, all bool, hidden Hidden) string {
	picked := make([]byte, 0, 512)
	for encoded != "" {
		name, _, rest := cutAttribute(encoded)
		switch {
		case s.drops(name, all, hidden):
		case s.typesOnly:
			picked = appendAttribute(picked, name)
		default:
			picked, _ = appendFirst(picked, encoded)
		}
		encoded = rest
	}
	return string(picked)
}
