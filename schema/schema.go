// Package schema is LDAP's data model: names, entries, filters, and the
// attribute types, classes, syntaxes and matching rules that give them
// meaning. It does no I/O.
//
// A Schema, a DN and an Entry never change, so any goroutine may share them. An Entry keeps
// its attributes as LDAP encodes them, with names in the schema's spelling. To write one,
// Resolve each Modification into an Edit, Apply those to a Draft, Check it, and take its Entry.
// To find entries, Compile a Filter; to cut them down to what a search asks for, use Select.
// A refusal is a *result.Error with the code that an LDAP client is to get.
package schema

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed standard.schema
var standardFile string

const standardName = "standard.schema"

//go:embed muster.schema
var musterFile string

//go:embed puppet.schema
var puppetFile string

// Schema is an immutable set of definitions.
type Schema struct {
	// These maps are keyed by OID and by each name, as written and in lower case.
	attributes map[string]*AttributeType
	classes    map[string]*objectClass
	syntaxes   map[string]*syntax
	rules      map[string]*matchingRule

	cache typeCache

	attributeList []*AttributeType
	classList     []*objectClass
	syntaxList    []*syntax
	ruleList      []*matchingRule
	contentList   []description
	extra         string
	forChangelog  func() (*Schema, error)
}

// New returns the built-in schema (core, cosine, nis, inetOrgPerson and
// Muster's own) extended by definitions. These may come in any order, and may
// repeat an existing definition if they agree with it. They may also replace
// those of nis, as rfc2307bis does, and loosen a standard class.
func New(definitions ...Definition) (*Schema, error) { return Restore("", definitions...) }

// Restore is like New, but starts from what an earlier Schema's Extra
// returned. A definition replaces the saved one that has its OID.
func Restore(saved string, definitions ...Definition) (*Schema, error) {
	b := newBuilder()
	for _, layer := range []struct {
		origin      origin
		definitions []Definition
	}{
		{builtIn, Split(standardName, standardFile)},
		{builtIn, Split("muster.schema", musterFile)},
		{remembered, Split("the schema remembered by the store", saved)},
		{given, definitions},
	} {
		if err := b.read(layer.origin, layer.definitions); err != nil {
			return nil, err
		}
	}
	// Users may have brought these names, with definitions of their own.
	if err := b.readUnlessNamed(builtIn, slices.Concat(Split("changelog.schema", changelogFile), Split("puppet.schema", puppetFile))); err != nil {
		return nil, err
	}
	return b.link()
}

// Extra returns the definitions beyond the built-in ones, as a .schema file.
func (s *Schema) Extra() string { return s.extra }

// MusterFile returns Muster's own definitions as a .schema file.
func MusterFile() string { return musterFile }

// PuppetFile returns Puppet's classifier schema, which is built in too.
func PuppetFile() string { return puppetFile }

// AttributeType returns the type with that name or OID, or nil.
func (s *Schema) AttributeType(name string) *AttributeType {
	if t := s.typeNamed(name); t != nil {
		return t
	}
	return lookUp(s.attributes, name)
}

// AttributeNames returns the name of each attribute type, sorted.
func (s *Schema) AttributeNames() []string {
	names := make([]string, len(s.attributeList))
	for i, t := range s.attributeList {
		names[i] = t.name
	}
	slices.Sort(names)
	return names
}

// lookUp tries the name as it is first, which spares most calls a conversion.
func lookUp[T AttributeType | objectClass | matchingRule](table map[string]*T, name string) *T {
	// Names are ASCII, and ToLower would turn the Kelvin sign into a k.
	if found, ok := table[name]; ok || !isASCII(name) {
		return found
	}
	return table[strings.ToLower(name)]
}

// Subschema returns the entry cn=Subschema (RFC 4512 section 4.2).
func (s *Schema) Subschema() Entry {
	entry := s.NewDraft(s.MustParseDN(SubschemaDN))
	entry.Set("objectClass", "top", "subentry", "subschema")
	entry.Set("cn", "Subschema")
	entry.Set("subtreeSpecification", "{}")
	entry.Set("structuralObjectClass", "subentry")
	entry.Set("entryDN", SubschemaDN)
	entry.Set("subschemaSubentry", SubschemaDN)
	entry.Set("ldapSyntaxes", describeAll(s.syntaxList)...)
	entry.Set("matchingRules", describeAll(s.ruleList)...)
	entry.Set("attributeTypes", describeAll(s.attributeList)...)
	entry.Set("objectClasses", describeAll(s.classList)...)
	entry.Set("dITContentRules", describeAll(s.contentList)...)
	return entry.Entry()
}

// SubschemaDN names the entry that publishes the schema.
const SubschemaDN = "cn=Subschema"

func describeAll[T fmt.Stringer](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}
