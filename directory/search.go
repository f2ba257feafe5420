package directory

import (
	"context"
	"io"

	"example.com/muster/internal/access"
	"example.com/muster/internal/tree"
	"example.com/muster/schema"
)

// Query is a search.
type Query struct {
	Base   string
	Scope  schema.Scope
	Filter schema.Filter
	// Attributes and TypesOnly are as for schema.Select.
	Attributes []string
	TypesOnly  bool
}

// Cursor hands out the results of a search from one snapshot, parents before
// their children. It holds no lock, only memory, and needs no closing.
type Cursor struct {
	view
	walk      *tree.Walk
	matcher   *schema.Matcher
	selection schema.Selection
	// tested and selected are the computed attributes that the filter and the
	// selection need.
	tested, selected computedSet
}

// view is a tree as one reader sees it.
type view struct {
	directory *Directory
	tree      *tree.Tree
	rights    *access.Rights
}

// find returns the reader's view of the latest state, and one entry in it.
func (d *Directory) find(who Identity, name string) (view, *tree.Node, error) {
	snapshot, err := d.ready()
	if err != nil {
		return view{}, nil, err
	}
	dn, err := d.parseDN(name)
	if err != nil {
		return view{}, nil, err
	}
	v := view{d, snapshot.tree, d.rights(snapshot.tree, who)}
	node, err := v.rights.Find(dn)
	return v, node, err
}

// Search starts a search on the latest state.
func (d *Directory) Search(who Identity, query Query) (*Cursor, error) {
	v, base, err := d.find(who, query.Base)
	if err != nil {
		return nil, err
	}
	c := &Cursor{
		view:      v,
		walk:      v.tree.Candidates(base.DN, query.Scope, query.Filter),
		matcher:   d.schema.Compile(query.Filter, v.rights.Hidden()),
		selection: d.schema.Select(query.Attributes, query.TypesOnly),
	}
	c.tested, c.selected = d.computed.where(c.matcher.Mentions), d.computed.where(c.selection.Includes)
	return c, nil
}

// Next returns the next entry, io.EOF after the last, or the cause that ended ctx.
func (c *Cursor) Next(ctx context.Context) (schema.Entry, error) {
	for {
		if ctx.Err() != nil {
			return schema.Entry{}, context.Cause(ctx)
		}
		node := c.walk.Next()
		if node == nil {
			return schema.Entry{}, io.EOF
		}
		if c.rights.MayRead(node.DN) && c.matcher.Match(c.complete(node, c.tested)) {
			return c.selection.Apply(c.complete(node, c.selected), c.hiddenIn(node)), nil
		}
	}
}

// hiddenIn is nil for an entry without secrets, which is then sent as it is stored.
func (v view) hiddenIn(node *tree.Node) schema.Hidden {
	if hidden := v.rights.Hidden(); hidden != nil && v.directory.computed.hasSecrets.Match(node.Entry) {
		return hidden
	}
	return nil
}

// Compare reports whether the entry has that value of the attribute.
func (d *Directory) Compare(who Identity, dn, attribute, value string) (bool, error) {
	v, node, err := d.find(who, dn)
	if err != nil {
		return false, err
	}
	return d.schema.Compare(v.complete(node, allComputed), attribute, value, v.rights.Hidden())
}
