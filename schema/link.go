package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// maxInheritance bounds the ancestors of a definition, and so also catches cycles.
const maxInheritance = 32

// linker resolves the references between statements.
type linker struct {
	*Schema
	named      map[string]*statement // by kind, then OID or lower-case name
	attributes map[*statement]*AttributeType
	classes    map[*statement]*objectClass
}

func (b *builder) link() (*Schema, error) {
	l := linker{
		Schema:     newSchema(b.extra()),
		named:      map[string]*statement{},
		attributes: map[*statement]*AttributeType{},
		classes:    map[*statement]*objectClass{},
	}
	for _, pass := range []func(*statement) error{l.declare, l.install} {
		for _, st := range b.statements {
			if err := pass(st); err != nil {
				return nil, st.source.wrap(err)
			}
		}
	}
	var looser []*statement
	for _, st := range b.repeats {
		if l.loosens(st) {
			looser = append(looser, st)
		} else if err := l.checkRepeat(st); err != nil {
			return nil, st.source.wrap(err)
		}
	}
	if len(looser) > 0 {
		b.loosen(looser)
		return b.link()
	}
	if err := l.checkAddresses(); err != nil {
		return nil, err
	}
	return l.Schema, nil
}

func newSchema(extra string) *Schema {
	s := &Schema{
		attributes: map[string]*AttributeType{},
		classes:    map[string]*objectClass{},
		syntaxes:   map[string]*syntax{},
		rules:      map[string]*matchingRule{},
		extra:      extra,

		forChangelog: sync.OnceValues(func() (*Schema, error) { return changelogSchema(extra) }),
	}
	s.syntaxList, s.ruleList = s.builtInSyntaxes(), s.builtInRules()
	for _, syntax := range s.syntaxList {
		s.syntaxes[syntax.oid] = syntax
	}
	for _, rule := range s.ruleList {
		register(s.rules, rule, rule.oid, rule.name)
	}
	return s
}

func register[T AttributeType | objectClass | matchingRule](table map[string]*T, item *T, oid string, names ...string) {
	table[oid] = item
	for _, name := range names {
		table[name], table[strings.ToLower(name)] = item, item
	}
}

func (l linker) declare(st *statement) error {
	if st.kind == syntaxKeyword {
		return l.declareSyntax(st)
	}
	l.named[st.key()] = st
	for _, name := range st.list("NAME") {
		key := st.kind + strings.ToLower(name)
		if other := l.named[key]; other != nil && other != st {
			return fmt.Errorf("the name %s already belongs to OID %s", name, other.oid)
		}
		l.named[key] = st
	}
	return nil
}

// declareSyntax adds a syntax that borrows the checks of its X-SUBST.
func (l linker) declareSyntax(st *statement) error {
	if l.syntaxes[st.oid] != nil {
		return nil
	}
	substitute := l.syntaxes[st.one("X-SUBST")]
	if substitute == nil {
		return fmt.Errorf("syntax %s needs an X-SUBST that names a known syntax", st.oid)
	}
	added := *substitute
	added.oid, added.name = st.oid, cmp.Or(st.one("DESC"), st.name())
	l.syntaxes[st.oid], l.syntaxList = &added, append(l.syntaxList, &added)
	return nil
}

func (l linker) install(st *statement) error {
	switch st.kind {
	case attributeKeyword:
		t, err := l.attribute(st, 0)
		if err != nil {
			return err
		}
		register(l.Schema.attributes, t, st.oid, st.list("NAME")...)
		*l.cache.slot(t.name) = t
		l.attributeList = append(l.attributeList, t)
		for ancestor := t; ancestor != nil; ancestor = ancestor.superior {
			ancestor.family = append(ancestor.family, t)
		}
	case classKeyword:
		class, err := l.class(st, 0)
		if err != nil {
			return err
		}
		register(l.Schema.classes, class, st.oid, st.list("NAME")...)
		l.classList = append(l.classList, class)
		for _, ancestor := range class.lineage {
			ancestor.family = append(ancestor.family, class.name)
		}
	case contentKeyword:
		return l.installContentRule(st)
	}
	return nil
}

// checkRepeat lets a file restate a definition, as core.schema does, provided
// that it constrains entries in the same way.
func (l linker) checkRepeat(st *statement) error {
	same := true
	switch st.kind {
	case attributeKeyword:
		t, err := l.attribute(st, 0)
		if err != nil {
			return err
		}
		old := l.attributes[l.named[st.key()]]
		same = l.AttributeType(t.name) == old && t.superior == old.superior && t.syntax == old.syntax &&
			t.equality == old.equality && t.singleValue == old.singleValue && t.operational == old.operational
	case classKeyword:
		class, err := l.class(st, 0)
		if err != nil {
			return err
		}
		old := l.classes[l.named[st.key()]]
		same = lookUp(l.Schema.classes, class.name) == old && class.kind == old.kind &&
			maps.Equal(class.required, old.required)
	case contentKeyword:
		same = st.saysTheSame(l.named[st.key()])
	}
	if !same {
		return fmt.Errorf("%s: OID %s is already defined differently, as %s", st.name(), st.oid, l.named[st.key()].description)
	}
	return nil
}

func tooManyAncestors(st *statement) error {
	return fmt.Errorf("%s inherits from itself, or from more than %d others", st.name(), maxInheritance)
}

func (l linker) find(kind, name string, user *statement, depth int) (*statement, error) {
	if depth > maxInheritance {
		return nil, tooManyAncestors(user)
	}
	st := l.named[kind+strings.ToLower(name)]
	if st == nil {
		return nil, fmt.Errorf("%s refers to the unknown %s %q", user.name(), kind, name)
	}
	return st, nil
}

func (l linker) attributeNamed(name string, user *statement, depth int) (*AttributeType, error) {
	st, err := l.find(attributeKeyword, name, user, depth)
	if err != nil {
		return nil, err
	}
	return l.attribute(st, depth)
}

func (l linker) attribute(st *statement, depth int) (*AttributeType, error) {
	if t := l.attributes[st]; t != nil {
		return t, nil
	}
	t := &AttributeType{
		name: st.name(), description: st.description,
		singleValue: st.has("SINGLE-VALUE"), readOnly: st.has("NO-USER-MODIFICATION"),
	}
	if name := st.one("SUP"); name != "" {
		superior, err := l.attributeNamed(name, st, depth+1)
		if err != nil {
			return nil, err
		}
		if t.ancestors = superior.ancestors + 1; t.ancestors > maxInheritance {
			return nil, tooManyAncestors(st)
		}
		t.superior, t.syntax = superior, superior.syntax
		t.equality, t.ordering, t.substrings = superior.equality, superior.ordering, superior.substrings
	}
	if oid, _, _ := strings.Cut(st.one("SYNTAX"), "{"); oid != "" {
		if t.syntax = l.syntaxes[oid]; t.syntax == nil {
			return nil, fmt.Errorf("%s has the unknown syntax %s", t.name, oid)
		}
	}
	if t.syntax == nil {
		return nil, fmt.Errorf("%s needs SYNTAX or SUP", t.name)
	}
	for use, slot := range []**matchingRule{equalityUse: &t.equality, orderingUse: &t.ordering, substringsUse: &t.substrings} {
		keyword := ruleKeywords[use]
		if !st.has(keyword) {
			continue
		}
		if *slot = lookUp(l.rules, st.one(keyword)); *slot == nil || (*slot).use != ruleUse(use) {
			return nil, fmt.Errorf("%s: %q is no known %s rule", t.name, st.one(keyword), keyword)
		}
	}
	switch usage := st.one("USAGE"); strings.ToLower(usage) {
	case "", "userapplications":
	case "directoryoperation", "distributedoperation", "dsaoperation":
		t.operational = true
	default:
		return nil, fmt.Errorf("%s has the unknown USAGE %q", t.name, usage)
	}
	l.attributes[st] = t
	return t, nil
}

func (l linker) class(st *statement, depth int) (*objectClass, error) {
	if class := l.classes[st]; class != nil {
		return class, nil
	}
	class := &objectClass{name: st.name(), description: st.description, required: map[*AttributeType]bool{}}
	class.lineage = []*objectClass{class}
	for _, kind := range []classKind{abstract, structural, auxiliary} {
		if st.has(string(kind)) {
			if class.kind != "" {
				return nil, fmt.Errorf("%s is both %s and %s", class.name, class.kind, kind)
			}
			class.kind = kind
		}
	}
	class.kind = cmp.Or(class.kind, structural)

	superiors := st.list("SUP")
	if len(superiors) == 0 && class.name != "top" {
		superiors = []string{"top"}
	}
	for _, name := range superiors {
		if err := l.inherit(class, name, st, depth+1); err != nil {
			return nil, err
		}
	}
	for _, keyword := range []string{"MAY", "MUST"} {
		for _, name := range st.list(keyword) {
			t, err := l.attributeNamed(name, st, 0)
			if err != nil {
				return nil, err
			}
			class.permit(t, keyword == "MUST")
		}
	}
	l.classes[st] = class
	return class, nil
}

func (l linker) inherit(class *objectClass, name string, user *statement, depth int) error {
	st, err := l.find(classKeyword, name, user, depth)
	if err != nil {
		return err
	}
	superior, err := l.class(st, depth)
	if err != nil {
		return err
	}
	if superior.kind != abstract && superior.kind != class.kind { // RFC 4512 section 2.4
		return fmt.Errorf("the %s class %s cannot inherit from the %s class %s", class.kind, class.name, superior.kind, superior.name)
	}
	for _, ancestor := range superior.lineage {
		if !slices.Contains(class.lineage, ancestor) {
			class.lineage = append(class.lineage, ancestor)
		}
	}
	if len(class.lineage)-1 > maxInheritance {
		return tooManyAncestors(user)
	}
	for _, t := range superior.must {
		class.permit(t, true)
	}
	for t := range superior.required {
		class.permit(t, false)
	}
	return nil
}
