package schema

import (
	"iter"
	"slices"
	"strings"

	"example.com/muster/result"
)

// AttributeType is a kind of attribute, with what it inherits filled in.
type AttributeType struct {
	name        string
	description description
	superior    *AttributeType
	ancestors   int
	family      []*AttributeType // the type itself and all its subtypes
	syntax      *syntax

	equality, ordering, substrings     *matchingRule
	singleValue, readOnly, operational bool
}

// Name returns the schema's spelling of the type.
func (t *AttributeType) Name() string { return t.name }

// String returns the definition in the form of RFC 4512.
func (t *AttributeType) String() string { return t.description.String() }

// Operational reports whether a search for "*" leaves the attribute out.
func (t *AttributeType) Operational() bool { return t.operational }

// ReadOnly reports whether only the server may write the attribute.
func (t *AttributeType) ReadOnly() bool { return t.readOnly }

// Is reports whether t is the named type or inherits from it.
func (t *AttributeType) Is(name string) bool {
	return t != nil && (t.name == name || t.superior.Is(name))
}

// Family returns the type itself and all its subtypes.
func (t *AttributeType) Family() []*AttributeType { return slices.Clone(t.family) }

// identity is what makes two values the same: their normal form, or their
// bytes where the type has no equality rule.
func (t *AttributeType) identity(value string) string {
	if t.equality != nil {
		if normal, ok := t.equality.normalize(value); ok {
			return normal
		}
	}
	return value
}

// IndexKeys yields the keys under which an equality index must file a stored
// value. A class is filed under its superclasses too.
func (s *Schema) IndexKeys(t *AttributeType, value string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if t.name != "objectClass" {
			_ = t.equality == nil || yield(t.identity(value))
		} else if class := s.classes[value]; class != nil {
			for _, ancestor := range class.lineage {
				if ancestor.name != "top" && !yield(ancestor.name) {
					return
				}
			}
		}
	}
}

// IndexLookup says where in an equality index to look for an assertion: under
// key, for each of types. An assertion that can match nothing has no types.
// It is not ok if the index cannot answer.
func (s *Schema) IndexLookup(attribute, value string) (types []*AttributeType, key string, ok bool) {
	d, err := s.Describe(attribute)
	if err != nil || d.Type.equality == nil {
		return nil, "", true
	}
	key, valid := d.Type.equality.normalize(value)
	if !valid {
		return nil, "", true
	}
	if d.Type.name == "objectClass" && key == "top" {
		return nil, "", false
	}
	otherRule := func(t *AttributeType) bool { return t.equality != d.Type.equality }
	return d.Type.family, key, !slices.ContainsFunc(d.Type.family, otherRule)
}

// IndexPieces is IndexLookup for a substrings assertion. It returns the pieces as
// they stand in the key of each value that matches, or empty where that is uncertain.
func (s *Schema) IndexPieces(attribute string, pieces []string) (types []*AttributeType, normal []string) {
	d, err := s.Describe(attribute)
	if err != nil || d.Type.substrings == nil {
		return nil, make([]string, len(pieces))
	}
	rule := d.Type.substrings
	otherRule := func(t *AttributeType) bool {
		return t.equality == nil || t.equality.name != strings.Replace(rule.name, "Substrings", "", 1)
	}
	normal = make([]string, len(pieces))
	for i, piece := range pieces {
		if isOneASCIIWord(piece) && !slices.ContainsFunc(d.Type.family, otherRule) {
			normal[i], _ = rule.normalize(piece)
		}
	}
	return d.Type.family, normal
}

// Description is an attribute type with its options, such as cn;lang-de
// (RFC 4512 section 2.5). Equal descriptions compare equal with ==.
type Description struct {
	Type *AttributeType
	// options is empty, or each option in lower case behind a semicolon, sorted.
	options string
}

func (d Description) String() string {
	if d.options == "" {
		return d.Type.name
	}
	return d.Type.name + d.options
}

// HasOptions reports whether there is more to d than its type.
func (d Description) HasOptions() bool { return d.options != "" }

// maxOptions keeps the comparison of two descriptions linear.
const maxOptions = 16

// Describe resolves an attribute description. The options that it knows are
// language tags (RFC 3866) and binary (RFC 4522).
func (s *Schema) Describe(text string) (Description, error) {
	name, options, hasOptions := strings.Cut(text, ";")
	d := Description{Type: s.AttributeType(name)}
	if d.Type == nil {
		return d, result.Errorf(result.UndefinedAttributeType, "%.80q is not an attribute type in the schema", name)
	}
	if !hasOptions {
		return d, nil
	}
	if strings.Count(options, ";") >= maxOptions {
		return d, result.Errorf(result.UndefinedAttributeType, "%s takes at most %d options", d.Type.name, maxOptions)
	}
	list := strings.Split(strings.ToLower(options), ";")
	for _, option := range list {
		isLanguage := strings.HasPrefix(option, "lang-") && isDescriptor(option) && !d.Type.operational
		if !isLanguage && (option != "binary" || !d.Type.syntax.binary) {
			return d, result.Errorf(result.UndefinedAttributeType, "%s does not take the option %.80q", d.Type.name, option)
		}
	}
	slices.Sort(list)
	d.options = ";" + strings.Join(slices.Compact(list), ";")
	return d, nil
}

// covers reports whether an entry's attribute of that name is d or a subtype
// of it, by inheritance or by further options.
func (d Description) covers(stored string) bool {
	for _, t := range d.Type.family {
		if options, ok := strings.CutPrefix(stored, t.name); ok && (options == "" || options[0] == ';') {
			return d.options == "" || hasOptions(options, d.options)
		}
	}
	return false
}

// hasOptions reports whether all the wanted options are among the stored ones.
// One that ends in a hyphen is a language range (RFC 3866 section 3).
func hasOptions(stored, wanted string) bool {
	for option := range strings.SplitSeq(wanted[1:], ";") {
		tag, isRange := strings.CutSuffix(option, "-")
		if !strings.Contains(stored+";", ";"+tag+";") && (!isRange || !strings.Contains(stored, ";"+option)) {
			return false
		}
	}
	return true
}

// typeOf returns the type of an attribute as an entry names it.
func (s *Schema) typeOf(stored string) *AttributeType {
	if t := s.typeNamed(stored); t != nil {
		return t
	}
	name, _, _ := strings.Cut(stored, ";")
	return s.attributes[name]
}
