package schema

// Attribute is a name with its values, as a client or a file spells them.
type Attribute struct {
	Name   string
	Values []string
}

// OperationKind tells the four LDAP updates apart.
type OperationKind int

// The kinds of Operation.
const (
	Add OperationKind = iota
	Delete
	Modify
	Rename
)

// Operation is an update as it was asked for, not yet checked in any way.
type Operation struct {
	Kind OperationKind
	DN   string

	// Attributes are those of the entry to Add.
	Attributes []Attribute
	// Modifications are the steps of a Modify.
	Modifications []Modification

	// NewRDN, DeleteOldRDN and NewSuperior describe a Rename. The entry keeps
	// its parent if NewSuperior is nil.
	NewRDN       string
	DeleteOldRDN bool
	NewSuperior  *string
}

// Size counts the operation's values, and their bytes with those of its names.
func (o Operation) Size() (values, bytes int64) {
	bytes = int64(len(o.DN))
	count := func(a Attribute) {
		values, bytes = values+int64(len(a.Values)), bytes+int64(len(a.Name))
		for _, value := range a.Values {
			bytes += int64(len(value))
		}
	}
	for _, a := range o.Attributes {
		count(a)
	}
	for _, m := range o.Modifications {
		count(m.Attribute)
	}
	return values, bytes
}

// ModificationKind says what a Modification does. Its values are LDAP's.
type ModificationKind int

// The kinds of Modification.
const (
	AddValues ModificationKind = iota
	DeleteValues
	ReplaceValues
	IncrementValue // RFC 4525
)

// Modification is one step of a Modify.
type Modification struct {
	Kind ModificationKind
	Attribute
}

// Scope is how far below its base a search reaches. Its values are LDAP's.
type Scope int

// The scopes of a search.
const (
	BaseObject Scope = iota
	SingleLevel
	WholeSubtree
	Subordinates // the subtree without its base
)

// Contains reports whether a search from base reaches dn.
func (s Scope) Contains(base, dn DN) bool {
	switch s {
	case BaseObject:
		return dn.Equal(base)
	case SingleLevel:
		return !dn.IsRoot() && dn.Parent().Equal(base)
	case Subordinates:
		return dn.Within(base) && !dn.Equal(base)
	default:
		return dn.Within(base)
	}
}
