package tree

import (
	"time"

	"example.com/muster/schema"
)

// Rules give entries a meaning beyond the schema. The directory consults them
// on every write, whichever way it came in.
type Rules interface {
	// NewIndex returns the index of an empty tree.
	NewIndex() Index
	// Edit sees each edit before it is applied to a draft, and returns those
	// to apply in its place: none if it has made the edit itself.
	// The draft is a new entry if adding is set.
	Edit(draft *schema.Draft, edit schema.Edit, adding bool) ([]schema.Edit, error)
	// Replaces reports whether an add of draft by the entry's own creator
	// takes the place of that entry instead of being refused.
	Replaces(existing *Node, draft *schema.Draft) bool
	// Admit refuses or completes a draft that has passed the schema, before it
	// is stored. It is arriving if it is new, or leaves one parent for another.
	Admit(t *Tree, draft *schema.Draft, arriving bool) error
	// Withhold sets the derived attributes of a replicated draft that was refused.
	Withhold(t *Tree, draft *schema.Draft, reason string)
	// Derive returns new states for the other entries that a change affects.
	Derive(t *Tree, before, after *Node) []*schema.Draft
	// References returns the entries that a value may refer to, existing or not.
	References(t *Tree, attribute, value string) []schema.DN
	// DefaultLease is the TTL of a dynamic entry that names none; 0 for no opinion.
	DefaultLease(t *Tree, dn schema.DN) time.Duration
	// IsTransient reports whether the entry's history may be forgotten entirely.
	IsTransient(node *Node) bool
}

// Index is the Rules' own view of a Tree, and part of each snapshot.
type Index interface {
	Clone() Index
	// Update follows a Swap, and reports whether a DNS answer may have changed.
	Update(t *Tree, before, after *Node) bool
}

// MaxLeaseSeconds is the longest TTL, a year (RFC 2589 section 4.1).
const MaxLeaseSeconds = 31557600
