package db

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"example.com/muster/internal/auth/access"
	"example.com/muster/internal/db/consensus"
	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/db/turns"
	"example.com/muster/internal/model"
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

	// Assertion, if set, must match the base entry (RFC 4528).
	Assertion *schema.Filter
	// Values, if set, picks the values to return (RFC 3876).
	Values *schema.Filter
	// Order sorts the results, by its first element first (RFC 2891).
	Order []schema.Order
	// StoredOnly leaves the computed attributes out of the results.
	StoredOnly bool
}

// Cursor hands out the results of a search from one snapshot, parents before
// their children unless they are sorted. It holds no lock, only memory, and
// needs no closing.
type Cursor struct {
	// View is the state that is searched. A watcher moves it on.
	View
	// Reader is the latest state. A result needs its rights in both.
	Reader       Reader
	Base         schema.DN
	Scope        schema.Scope
	walk         *tree.Walk
	last, unread *tree.Node
	// filter is for planning the walk, while that is unplanned.
	filter schema.Filter
	scan   turns.Scan
	// surcharge is the work of testing an entry, beyond that for a simple filter.
	surcharge int
	// order is applied by the first Next.
	order []schema.Order

	matcher, values *schema.Matcher
	selection       schema.Selection
	// tested and selected are the computed attributes that the filter and the
	// selection need.
	tested, selected computedSet
	resolves         bool
	// redactsFirst is set if the filter could else find what is kept from the reader.
	redactsFirst bool
	doubt        Doubt
	// firstRights is the memory of the rights that the search starts with.
	firstRights access.Rights
}

var spareCursors = sync.Pool{New: func() any { return new(Cursor) }}

// Release lets another search use the cursor's memory. It is optional.
func (c *Cursor) Release() {
	c.Pause()
	*c = Cursor{}
	spareCursors.Put(c)
}

// Search starts a search on the latest state.
func (d *Directory) Search(who Identity, query Query) (*Cursor, error) {
	doubt := d.Doubt()
	snapshot, err := d.Latest()
	if err != nil {
		return nil, err
	}
	c, _ := spareCursors.Get().(*Cursor)
	v := View{Directory: d, Snapshot: snapshot, Tree: snapshot.tree, Rights: c.firstRights.Reset(snapshot.tree, who.Subject, d.policy.Load())}
	base, err := v.find(query.Base)
	if err == nil {
		err = v.assert(base, query.Assertion)
	}
	if err != nil {
		return nil, err
	}
	c.View, c.Reader = v, Reader{View: v, who: who, seesSecrets: v.Rights.ReadsAll()}
	c.Base, c.Scope, c.order = base.DN, query.Scope, query.Order
	c.pace(query.Filter)
	c.matcher, c.selection = d.computed.anyEntry, d.schema.Select(query.Attributes, query.TypesOnly)
	if query.Scope == schema.BaseObject {
		c.walk, c.unread = noEntries, base
	} else {
		c.plan(query.Filter)
	}
	if query.Filter.Kind != schema.Present || !strings.EqualFold(query.Filter.Attribute, "objectClass") {
		c.matcher = d.schema.Compile(query.Filter, v.Rights.Hidden())
		c.redactsFirst = c.matcher.MayTest(model.MayRedact)
	}
	if query.Values != nil && !query.TypesOnly {
		c.values = d.schema.Compile(*query.Values, v.Rights.Hidden())
	}
	c.tested = d.computed.where(c.matcher.Mentions)
	if !query.StoredOnly {
		c.selected = d.computed.selectedBy(c.selection)
	}
	c.resolves = c.selection.Names(d.computed.resolved)
	c.doubt = doubt
	if doubt.exists && d.asksForLeader(c.matcher.Mentions) {
		return nil, consensus.ErrLeaderUnknown
	}
	return c, nil
}

// NewCursor returns a search that has no entries until SetWalk gives it some, such as past
// states. It knows neither secrets nor computed attributes, and its base need not exist.
func (r *Reader) NewCursor(query Query) (*Cursor, error) {
	s := r.Tree.Schema
	base, err := r.Directory.ParseDN(query.Base)
	if err != nil {
		return nil, err
	}
	c := &Cursor{
		View: r.View, Reader: *r, Base: base, Scope: query.Scope, order: query.Order, walk: noEntries,
		matcher: s.Compile(query.Filter, model.IsSecret), selection: s.Select(query.Attributes, query.TypesOnly),
	}
	c.pace(query.Filter)
	c.redactsFirst = c.matcher.MayTest(model.MayRedact)
	if query.Values != nil && !query.TypesOnly {
		c.values = s.Compile(*query.Values, model.IsSecret)
	}
	return c, r.Rights.CheckPassword()
}

// SetWalk replaces the entries that the cursor has yet to look at. They must be in its scope.
func (c *Cursor) SetWalk(walk *tree.Walk) { c.walk, c.unread = walk, nil }

// Covers reports whether a name is in the search's scope.
func (c *Cursor) Covers(dn schema.DN) bool { return c.Scope.Contains(c.Base, dn) }

// noEntries can be shared, since a walk at its end changes no more. So can
// unplanned, which stands for one that takes turns to plan.
var noEntries, unplanned = &tree.Walk{}, &tree.Walk{}

// pace makes the cursor take turns with other long scans.
func (c *Cursor) pace(filter schema.Filter) {
	const termsPerEntry = 8
	c.scan, c.surcharge = c.Directory.scans.Begin(), countTerms(filter)/termsPerEntry
}

func countTerms(filter schema.Filter) int {
	count := 1
	for _, child := range filter.Children {
		count += countTerms(child)
	}
	return count
}

// plan leaves to the first Next what would take long.
func (c *Cursor) plan(filter schema.Filter) {
	left := turns.Free
	c.walk = c.Tree.CandidatesWhile(c.Base, c.Scope, filter, func(work int) bool {
		left -= work
		return left >= 0
	})
	if c.walk == nil {
		c.walk, c.filter = unplanned, filter
	}
}

func (c *Cursor) planInTurns(ctx context.Context) error {
	walk := c.Tree.CandidatesWhile(c.Base, c.Scope, c.filter, func(work int) bool { return c.scan.Step(ctx, work) == nil })
	if walk == nil {
		return context.Cause(ctx)
	}
	c.walk, c.filter = walk, schema.Filter{}
	return nil
}

// workOf counts a large entry as many.
func workOf(node *tree.Node) int { return 1 + node.UserSize()>>14 }

// Pause lets other scans go on, while nobody asks for the next entry. It is optional.
func (c *Cursor) Pause() { c.scan.Pause() }

// IsShort reports whether the rest of the search looks at no more than limit
// entries, and so takes next to no time.
func (c *Cursor) IsShort(limit int) bool {
	return !c.resolves && c.walk != unplanned && c.walk.IsShort(limit/(1+c.surcharge))
}

// Next returns the next entry, io.EOF after the last, or the cause that ended ctx.
func (c *Cursor) Next(ctx context.Context) (schema.Entry, error) {
	if len(c.order) > 0 {
		if err := c.sort(ctx); err != nil {
			return schema.Entry{}, err
		}
	}
	node, err := c.NextNode(ctx)
	if err != nil {
		return schema.Entry{}, err
	}
	c.last = node
	if c.resolves {
		if node, err = c.Reader.resolved(node); err != nil { // in the latest state, so that a right taken away ends at once
			return schema.Entry{}, err
		}
	}
	switch {
	case !c.doubt.hides(node.Entry):
		return c.Present(node), nil
	case c.Directory.asksForLeader(c.selection.Names):
		return schema.Entry{}, consensus.ErrLeaderUnknown
	}
	return c.Directory.withoutLeader(c.Present(node)), nil
}

// Unread takes back the entry that Next last returned. The next call judges it
// again, by the rights of that moment.
func (c *Cursor) Unread() { c.unread = c.last }

// NextNode is Next without sorting, and returns the entry as it is stored. Give only its Present form to the client.
func (c *Cursor) NextNode(ctx context.Context) (*tree.Node, error) {
	if c.walk == unplanned {
		if err := c.planInTurns(ctx); err != nil {
			return nil, err
		}
	}
	for {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		node := c.unread
		c.unread = nil
		if node == nil {
			node = c.walk.Next()
		}
		if node == nil {
			c.scan.End()
			return nil, cmp.Or(c.Reader.Refresh(), io.EOF)
		}
		if err := c.scan.Step(ctx, workOf(node)*(1+c.surcharge)); err != nil {
			c.unread = node
			return nil, err
		}
		if err := c.Reader.Refresh(); err != nil { // after the wait, in which a right may have gone
			return nil, err
		}
		if c.mayRead(node) && c.Matches(node) {
			return node, nil
		}
	}
}

// EachNode visits the rest of what NextNode returns.
func (c *Cursor) EachNode(ctx context.Context, visit func(*tree.Node) error) error {
	for {
		node, err := c.NextNode(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(node)
		}
		if err != nil {
			return err
		}
	}
}

// mayRead needs the right both in the snapshot and now.
func (c *Cursor) mayRead(node *tree.Node) bool {
	return c.Rights.MayRead(node) && (c.Reader.Rights == c.Rights || c.Reader.Rights.MayStillRead(node))
}

// Shown returns an entry's values as the reader may see them, both in the snapshot and now.
func (c *Cursor) Shown(node *tree.Node) schema.Entry {
	shown := c.Rights.Visible(node)
	if c.Reader.Rights == c.Rights || c.Reader.Rights.ReadsAll() || c.Tree.IsPlain(node) {
		return shown
	}
	return c.Reader.Rights.Visible(&tree.Node{Entry: shown, ID: node.ID})
}

// Matches reports whether the filter finds an entry, in the values that the client may see.
func (c *Cursor) Matches(node *tree.Node) bool {
	entry := node.Entry
	if c.redactsFirst || c.Tree.HasWithheld() {
		entry = c.Shown(node)
	}
	return c.matcher.Match(c.complete(node, entry, c.tested))
}

// Present returns of an entry what the client has asked for and may see.
func (c *Cursor) Present(node *tree.Node) schema.Entry {
	entry := c.selection.Apply(c.complete(node, c.Shown(node), c.selected), c.hiddenIn(node))
	if c.values != nil {
		entry = c.values.MatchingValues(entry)
	}
	return entry
}

// sort replaces the walk by one over the matching entries in their order.
func (c *Cursor) sort(ctx context.Context) error {
	type ranked struct {
		node *tree.Node
		keys []schema.SortKey
	}
	needed := c.Directory.computed.where(func(t *schema.AttributeType) bool {
		return slices.ContainsFunc(c.order, func(o schema.Order) bool { return o.Type() == t })
	})
	everything := c.Tree.Schema.Select([]string{"*", "+"}, false)
	var all []ranked
	err := c.EachNode(ctx, func(node *tree.Node) error {
		// The order must not give away what is hidden.
		visible, keys := everything.Apply(c.complete(node, c.Shown(node), needed), c.hiddenIn(node)), make([]schema.SortKey, len(c.order))
		for i, order := range c.order {
			keys[i] = order.Key(visible)
		}
		all = append(all, ranked{node, keys})
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(all, func(a, b ranked) int {
		if c.scan.Step(ctx, 1) != nil {
			return 0
		}
		for i, order := range c.order {
			if sign := order.Compare(a.keys[i], b.keys[i]); sign != 0 {
				return sign
			}
		}
		return tree.CompareNames(a.node, b.node)
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	nodes := make([]*tree.Node, len(all))
	for i, r := range all {
		nodes[i] = r.node
	}
	c.walk, c.order = tree.WalkOver(nodes), nil
	return nil
}
