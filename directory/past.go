package directory

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/muster/internal/access"
	"example.com/muster/internal/ber"
	"example.com/muster/internal/policy"
	"example.com/muster/internal/store"
	"example.com/muster/internal/tree"
	"example.com/muster/internal/turns"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// rewind undoes changes, from a snapshot backwards.
type rewind struct {
	directory *Directory
	snapshot  *Snapshot
	// uuid, if set, is the only entry of interest.
	uuid string
	// branch, if set, is the only subtree of interest, with the entries above it.
	branch schema.DN
	// states holds, by UUID, the entries that differ from the snapshot's.
	states map[string]pastState
	// revision and index are those of the last change that was passed.
	revision uint64
	index    uint32
	scan     turns.Scan
}

func (d *Directory) rewindFrom(snapshot *Snapshot) *rewind {
	return &rewind{directory: d, snapshot: snapshot, states: map[string]pastState{}, revision: snapshot.Revision() + 1, scan: d.scans.Begin()}
}

// pastState has no node if the entry did not exist.
type pastState struct {
	node *tree.Node
	// end is the change that ended the state, if it has a revision.
	end store.Change
	// purged says that node has lost its values.
	purged bool
}

// SearchPast is Search on an earlier state, which has neither secrets nor
// computed attributes. moment is a revision, or a Generalized Time in UTC. A
// filter that demands one entryUUID reaches as far as that entry's kept versions.
// The cursor cannot be watched.
func (d *Directory) SearchPast(ctx context.Context, who Identity, query Query, moment string) (*Cursor, error) {
	revision, _ := strconv.ParseUint(moment, 10, 64)
	if err := d.reach(ctx, Position{Revision: revision}); err != nil {
		return nil, err
	}
	c, err := d.historyCursor(who, query)
	if err != nil {
		return nil, err
	}
	base, r := c.base, d.rewindFrom(c.snapshot)
	r.uuid = requiredUUID(d.schema, query.Filter, "entryUUID")
	if r.uuid == "" && base.Depth() > d.Suffix().Depth() {
		r.branch = base
	}
	if err = r.to(ctx, moment, &c.guard); errors.Is(err, errCrossed) {
		r = d.rewindFrom(c.snapshot)
		err = r.to(ctx, moment, &c.guard)
	}
	if err != nil {
		return nil, err
	}
	nodes, err := r.readable(base, &c.guard)
	if err != nil {
		return nil, err
	}
	if r.uuid == "" && (len(nodes) == 0 || !nodes[0].DN.Equal(base)) {
		return nil, result.Errorf(result.NoSuchObject, "there was no entry %s at %s", base, moment)
	}
	c.walk = tree.WalkOver(slices.DeleteFunc(nodes, func(node *tree.Node) bool { return !query.Scope.Contains(base, node.DN) }))
	return c, nil
}

// historyCursor has no walk yet. It knows neither secrets nor computed
// attributes, and its base need not exist.
func (d *Directory) historyCursor(who Identity, query Query) (*Cursor, error) {
	snapshot, err := d.ready()
	if err != nil {
		return nil, err
	}
	base, err := d.ParseDN(query.Base)
	if err != nil {
		return nil, err
	}
	v := d.viewOf(snapshot, who)
	c := &Cursor{
		view: v, snapshot: snapshot, guard: guard{directory: d, who: who, snapshot: snapshot, rights: v.rights},
		base: base, scope: query.Scope, order: query.Order,
		matcher: d.schema.Compile(query.Filter, access.IsSecret), selection: d.schema.Select(query.Attributes, query.TypesOnly),
	}
	c.pace(query.Filter)
	c.redactsFirst = c.matcher.MayTest(policy.MayRedact)
	if query.Values != nil && !query.TypesOnly {
		c.values = d.schema.Compile(*query.Values, access.IsSecret)
	}
	return c, v.rights.CheckPassword()
}

// target is the moment to go back to: a time if stamp is set, else a revision.
type target struct {
	revision uint64
	stamp    string
}

func (t target) includes(revision uint64, csn string) bool {
	if t.stamp != "" {
		return timeOfCSN(csn) <= t.stamp
	}
	return revision <= t.revision
}

func (r *rewind) parse(moment string) (target, error) {
	if revision, err := strconv.ParseUint(moment, 10, 64); err == nil {
		if latest := r.snapshot.Revision(); revision > latest {
			return target{}, result.Errorf(result.UnwillingToPerform, "revision %d is in the future; the latest is %d", revision, latest)
		}
		return target{revision: revision}, nil
	}
	when, err := time.Parse("20060102150405Z", moment)
	if err != nil {
		return target{}, result.Errorf(result.ProtocolError, "%.40q is neither a revision nor a time like 20260131235959Z", moment)
	}
	if when.After(time.Now()) {
		return target{}, result.Errorf(result.UnwillingToPerform, "%s is in the future", when.Format(time.RFC3339))
	}
	return target{stamp: when.Format(csnTimeLayout)}, nil
}

// to undoes every change after the moment.
func (r *rewind) to(ctx context.Context, moment string, g *guard) error {
	goal, err := r.parse(moment)
	if err != nil || goal.includes(r.snapshot.Revision(), r.snapshot.state.CSN) {
		return err
	}
	reached, err := r.throughLog(ctx, goal)
	if err == nil && !reached && r.uuid != "" {
		reached, err = r.throughVersions(goal, g)
	}
	if err == nil && !reached {
		err = result.Errorf(result.UnwillingToPerform, "the history no longer reaches back to %s; the oldest complete state is revision %d",
			moment, r.revision-1)
	}
	return err
}

func (r *rewind) throughLog(ctx context.Context, goal target) (reached bool, err error) {
	for ctx.Err() == nil {
		chunk, err := r.directory.store.LogBefore(r.revision, r.index)
		if err != nil || len(chunk) == 0 {
			return r.endsAt(goal), err
		}
		for _, change := range chunk {
			if goal.includes(change.Revision, change.CSN) {
				return true, nil
			}
			if err := cmp.Or(r.scan.Step(ctx, recordWork), r.undo(change)); err != nil {
				return false, err
			}
			r.revision, r.index = change.Revision, change.Index
		}
	}
	return false, context.Cause(ctx)
}

// endsAt reports whether the state before the log's first change is the goal.
func (r *rewind) endsAt(goal target) bool {
	if goal.stamp == "" {
		return r.index == 0 && r.revision == goal.revision+1
	}
	root := r.snapshot.tree.Get(r.snapshot.tree.Suffix)
	if r.index != 0 || r.revision > 2 || root == nil {
		return false
	}
	// The first revision fills a new store. It is not logged, but stamps the suffix.
	root = r.state(strings.ToLower(root.First("entryUUID"))).node
	return root == nil || timeOfCSN(root.First("entryCSN")) <= goal.stamp
}

func (r *rewind) throughVersions(goal target, g *guard) (reached bool, err error) {
	state := r.state(r.uuid)
	if state.node == nil { // it was added later, or nothing is known of it
		if _, added := r.states[r.uuid]; !added {
			return false, nil
		}
		f, err := g.judge(state.end)
		return f.readable, err
	}
	if f, err := state.judge(g); !f.readable || state.end.Transient || r.directory.rules.IsTransient(state.node) {
		return false, err
	}
	versions, capped, err := r.directory.store.Versions(r.uuid)
	if err != nil {
		return false, err
	}
	for _, change := range slices.Backward(versions) {
		if goal.includes(change.Revision, change.CSN) {
			return true, nil
		}
		if change.Revision > r.revision || change.Revision == r.revision && change.Index >= r.index {
			continue // trimmed after it was read from the log
		}
		if err := r.undo(change); err != nil {
			return false, err
		}
	}
	return !capped || r.state(r.uuid).node == nil, nil
}

func (r *rewind) state(uuid string) pastState {
	if state, differs := r.states[uuid]; differs {
		return state
	}
	return pastState{node: entryWithUUID(r.snapshot.tree, uuid)}
}

// errCrossed ends the rewinding of a branch: changes that were passed over may matter after all.
var errCrossed = errors.New("an entry has moved into or out of the branch")

// concerns tells by a change's names alone whether it has to be undone.
func (r *rewind) concerns(record store.Change) (bool, error) {
	if r.branch.IsRoot() {
		return true, nil
	}
	isRelated := func(name string) bool {
		dn, err := r.directory.schema.ParseDN(name)
		return err != nil || dn.Within(r.branch) || r.branch.Within(dn)
	}
	before, after := nameOfEncoded(cmp.Or(record.Removed, record.Added)), nameOfEncoded(cmp.Or(record.Added, record.Removed))
	related := isRelated(before)
	if before != after && related != isRelated(after) {
		return false, errCrossed
	}
	return related, nil
}

// nameOfEncoded returns the root's for a damaged entry, which decoding it then reports.
func nameOfEncoded(entry string) string {
	var fault error
	decoder := ber.NewDecoder(entry, &fault)
	return decoder.String(ber.OctetString)
}

func (r *rewind) undo(record store.Change) error {
	uuid := strings.ToLower(record.UUID)
	if r.uuid != "" && uuid != r.uuid {
		return nil
	}
	if concerns, err := r.concerns(record); !concerns {
		return err
	}
	change, err := r.directory.decodePast(record)
	if err != nil {
		return err
	}
	later := r.state(uuid)
	earlier := pastState{end: record, purged: record.Purged}
	switch {
	case change.kind() == schema.Delete, record.Purged && change.kind() != schema.Add:
		earlier.node = &tree.Node{Entry: change.removed}
	case later.node == nil || !later.purged && change.added.Has("entryCSN") && change.added.First("entryCSN") != later.node.First("entryCSN"):
		return result.Errorf(result.UnwillingToPerform, "the history has a gap after revision %d", change.Revision)
	case change.kind() != schema.Add:
		earlier.node = &tree.Node{Entry: r.directory.schema.Patch(later.node.Entry, change.added, change.removed)}
		if user := r.directory.schema.Select(nil, false); user.Apply(earlier.node.Entry, nil).Equal(user.Apply(later.node.Entry, nil)) {
			earlier.end = later.end // a restamp ends nothing
		}
	case r.uuid == "" && entryWithUUID(r.snapshot.tree, uuid) == nil:
		delete(r.states, uuid) // what came and went takes no memory
		return nil
	}
	r.states[uuid] = earlier
	return nil
}

func (s pastState) judge(g *guard) (fate, error) {
	if s.end.Revision > 0 {
		return g.judge(s.end, s.node.DN)
	}
	// It has at most been restamped since.
	present := cmp.Or(entryWithUUID(g.snapshot.tree, s.node.First("entryUUID")), s.node)
	return fate{present, g.rights.MayEnter(s.node.DN) && g.rights.MayRead(present), g.rights.MayWrite(present)}, nil
}

// readable returns the entries at and below base that the reader may see,
// parents first and without their secrets. It fails if the very entry that is
// asked for has been purged, and leaves out others.
func (r *rewind) readable(base schema.DN, g *guard) (nodes []*tree.Node, err error) {
	if r.uuid != "" {
		r.states[r.uuid] = r.state(r.uuid)
	} else {
		for node := range r.snapshot.tree.Scan(base, schema.WholeSubtree).All {
			if _, differs := r.states[strings.ToLower(node.First("entryUUID"))]; !differs && g.rights.MayRead(node) {
				nodes = append(nodes, node)
			}
		}
	}
	hidden := map[string]bool{}
	for _, state := range r.states {
		if state.node == nil {
			continue
		}
		switch f, err := state.judge(g); {
		case err != nil:
			return nil, err
		case f.readable && state.purged && (r.uuid != "" || state.node.DN.Equal(base)):
			return nil, result.Errorf(result.UnwillingToPerform, "the past values of %s have been purged", state.node.DN)
		case !f.readable:
			// What is private hides nothing below it, unlike what is closed.
			hidden[state.node.DN.Key()] = !r.snapshot.tree.IsDocument(state.node) && !policy.Withholds(state.node.Entry, policy.WithheldEntry)
		case !state.purged && state.node.DN.Within(base):
			nodes = append(nodes, &tree.Node{Entry: g.show(f, state.node.Entry), ID: state.node.ID})
		}
	}
	nodes = slices.DeleteFunc(nodes, func(node *tree.Node) bool {
		dn := node.DN
		for !dn.IsRoot() && !hidden[dn.Key()] {
			dn = dn.Parent()
		}
		return !dn.IsRoot()
	})
	everything := r.directory.schema.Select([]string{"*", "+"}, false)
	for i, node := range nodes {
		if node.HasAny(r.directory.computed.secrets) {
			nodes[i] = &tree.Node{Entry: everything.Apply(node.Entry, access.IsSecret)}
		}
	}
	slices.SortFunc(nodes, func(a, b *tree.Node) int { return strings.Compare(a.DN.Key(), b.DN.Key()) })
	return nodes, nil
}
