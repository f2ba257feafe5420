package schema

import (
	"errors"
	"fmt"
	"strings"

	"example.com/muster/result"
)

// FilterKind tells the forms of a Filter apart. Its values are LDAP's tags.
type FilterKind int

// The kinds of Filter (RFC 4511 section 4.5.1.7).
const (
	And FilterKind = iota
	Or
	Not
	Equality
	Substrings
	GreaterOrEqual
	LessOrEqual
	Present
	Approximate
	Extensible
)

// Filter is a search filter. The zero Filter is (&), which matches every
// entry (RFC 4526).
type Filter struct {
	Kind FilterKind
	// Children are the operands of And and Or, or the one of Not.
	Children  []Filter
	Attribute string
	Value     string
	// Pieces are what stands before, between and after the asterisks of
	// Substrings: at least two, of which the first and last may be empty.
	Pieces []string
	// Rule and DNAttributes belong to Extensible.
	Rule         string
	DNAttributes bool
}

// FilterLimits bounds the size of a filter while it is read.
type FilterLimits struct{ Depth, Terms int }

// Check refuses a filter that has reached this depth or number of terms, if
// that is too much.
func (l FilterLimits) Check(depth, terms int) error {
	if depth > l.Depth {
		return result.Errorf(result.AdminLimitExceeded, "the filter is nested deeper than the limit of %d (--max-filter-depth)", l.Depth)
	}
	if terms > l.Terms {
		return result.Errorf(result.AdminLimitExceeded, "the filter has more than the limit of %d terms (--max-filter-terms)", l.Terms)
	}
	return nil
}

// ParseFilter reads a filter in the form of RFC 4515. The outer parentheses
// of a single item may be left out.
func ParseFilter(text string, limits FilterLimits) (Filter, error) {
	p := filterParser{rest: strings.TrimSpace(text), limits: limits}
	if !strings.HasPrefix(p.rest, "(") {
		p.rest = "(" + p.rest + ")"
	}
	filter, err := p.filter(1)
	if err == nil && p.rest != "" {
		err = fmt.Errorf("unexpected %.20q after the filter", p.rest)
	}
	return filter, err
}

type filterParser struct {
	rest   string
	terms  int
	limits FilterLimits
}

func (p *filterParser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), prefix)
	return found
}

func (p *filterParser) filter(depth int) (Filter, error) {
	if err := p.limits.Check(depth, p.terms); err != nil {
		return Filter{}, err
	}
	if !p.take("(") {
		return Filter{}, fmt.Errorf("expected a parenthesis at %.20q", p.rest)
	}
	for kind, sign := range [...]string{And: "&", Or: "|", Not: "!"} {
		if p.take(sign) {
			return p.operands(FilterKind(kind), depth)
		}
	}
	item, rest, closed := strings.Cut(p.rest, ")")
	if !closed || strings.Contains(item, "(") {
		return Filter{}, fmt.Errorf(`unbalanced parentheses at %.20q; in a value write \28 and \29`, item)
	}
	p.rest = rest
	p.terms += max(1, strings.Count(item, "*")-1)
	if err := p.limits.Check(depth, p.terms); err != nil {
		return Filter{}, err
	}
	return parseFilterItem(item)
}

func (p *filterParser) operands(kind FilterKind, depth int) (Filter, error) {
	filter := Filter{Kind: kind}
	for !p.take(")") {
		child, err := p.filter(depth + 1)
		if err != nil {
			return Filter{}, err
		}
		filter.Children = append(filter.Children, child)
	}
	if kind == Not && len(filter.Children) != 1 {
		return Filter{}, errors.New("! takes exactly one filter")
	}
	if len(filter.Children) == 0 {
		p.terms++
	}
	return filter, p.limits.Check(depth, p.terms)
}

var comparisonSigns = map[byte]FilterKind{'>': GreaterOrEqual, '<': LessOrEqual, '~': Approximate, ':': Extensible}

func parseFilterItem(item string) (Filter, error) {
	left, value, found := strings.Cut(item, "=")
	if !found || left == "" {
		return Filter{}, fmt.Errorf("%.40q is not of the form attribute=value", item)
	}
	filter := Filter{Kind: Equality, Attribute: left}
	if kind, ok := comparisonSigns[left[len(left)-1]]; ok {
		filter.Kind, filter.Attribute = kind, left[:len(left)-1]
	}
	if filter.Kind == Extensible {
		var flags string
		filter.Attribute, flags, _ = strings.Cut(left, ":")
		if filter.DNAttributes = strings.HasPrefix(strings.ToLower(flags), "dn:"); filter.DNAttributes {
			flags = flags[len("dn:"):]
		}
		if filter.Rule = strings.TrimSuffix(flags, ":"); flags != "" && !isOID(filter.Rule) {
			return Filter{}, fmt.Errorf("%.40q is not the name of a matching rule", filter.Rule)
		}
	}
	if !madeOf(filter.Attribute, letters+digits+"-.;") && (filter.Attribute != "" || filter.Rule == "") {
		return Filter{}, fmt.Errorf("%.40q is not the name of an attribute", filter.Attribute)
	}
	pieces, err := splitPattern(value)
	switch {
	case err != nil:
		return Filter{}, err
	case len(pieces) == 1:
		filter.Value = pieces[0]
	case filter.Kind != Equality:
		return Filter{}, fmt.Errorf(`%.40q: an asterisk here must be written \2a`, item)
	case value == "*":
		filter.Kind = Present
	default:
		filter.Kind, filter.Pieces = Substrings, pieces
	}
	return filter, nil
}

// splitPattern cuts a value at its asterisks and decodes the escapes between.
func splitPattern(pattern string) ([]string, error) {
	if strings.Contains(pattern, "**") {
		return nil, fmt.Errorf("%.40q has two asterisks in a row", pattern)
	}
	pieces := strings.Split(pattern, "*")
	for i, piece := range pieces {
		var out []byte
		for piece != "" {
			c, size := piece[0], 1
			if c == '\\' {
				decoded, ok := decodeHexPair(piece[1:])
				if !ok {
					return nil, fmt.Errorf("%.40q: a backslash must be followed by two hex digits", pattern)
				}
				c, size = decoded, 3
			}
			out, piece = append(out, c), piece[size:]
		}
		pieces[i] = string(out)
	}
	return pieces, nil
}
