package schema

import (
	"strings"

	"example.com/muster/result"
)

// Order sorts entries by one attribute (RFC 2891).
type Order struct {
	attribute Description
	name      string
	normalize converter
	compare   func(a, b string) int
	reverse   bool
}

// Order returns the order of the named rule, or else the attribute's own. An
// attribute with only an equality rule, such as cn, sorts by its normal form.
func (s *Schema) Order(attribute, rule string, reverse bool) (Order, error) {
	description, err := s.Describe(attribute)
	if err != nil {
		return Order{}, result.Errorf(result.NoSuchAttribute, "cannot sort: %v", err)
	}
	o, t := Order{attribute: description, name: description.String(), reverse: reverse}, description.Type
	switch named := lookUp(s.rules, rule); {
	case named != nil && named.use == orderingUse && named.appliesTo(t):
		o.normalize, o.compare = named.normalize, named.compare
	case rule != "":
		return Order{}, result.Errorf(result.InappropriateMatching, "%.80q is no ordering rule for %s", rule, t.name)
	case t.ordering != nil:
		o.normalize, o.compare = t.ordering.normalize, t.ordering.compare
	case t.equality == nil:
		return Order{}, result.Errorf(result.InappropriateMatching, "%s has no rule to sort by", t.name)
	case t.equality.name == "integerMatch":
		o.normalize, o.compare = t.equality.normalize, compareIntegers
	default:
		o.normalize, o.compare = t.equality.normalize, strings.Compare
	}
	return o, nil
}

// SortKey is an entry's place in one Order.
type SortKey struct {
	least   string
	present bool
}

// Key returns the entry's least value (RFC 2891 section 2.2). Subtypes do not
// count: a translation must not move a name in a list.
func (o Order) Key(e Entry) (key SortKey) {
	for value := range e.Values(o.name).All() {
		if normal, ok := o.normalize(value); ok && (!key.present || o.compare(normal, key.least) < 0) {
			key = SortKey{normal, true}
		}
	}
	return key
}

// Compare puts an entry without the attribute after all that have it.
func (o Order) Compare(a, b SortKey) int {
	if o.reverse {
		a, b = b, a
	}
	switch {
	case a.present && b.present:
		return o.compare(a.least, b.least)
	case a.present:
		return -1
	case b.present:
		return 1
	}
	return 0
}

// Type returns the attribute type that is sorted by.
func (o Order) Type() *AttributeType { return o.attribute.Type }
