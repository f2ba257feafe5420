package directory

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"example.com/muster/internal/store"
	"example.com/muster/internal/tree"
	"example.com/muster/schema"
)

// trail is what a stretch of the log says of one entry.
type trail struct {
	// first is its name before the stretch, and last its name after; the root
	// where it did not exist.
	first, last schema.DN
	// inScope is the first name in the search's scope that it changed away from.
	inScope schema.DN
	renamed bool
}

// stretch is the log between two revisions.
type stretch struct {
	trails map[string]*trail // by UUID
	// changesReaders and changesRights say whether a subtree may have been
	// closed or opened, and whether who is let into one may have changed.
	changesReaders, changesRights bool
	// movesParent is set if an entry that may have had children was renamed.
	movesParent bool
}

var errStretchEnds = errors.New("the stretch ends here")

// readStretch returns errBehind if the log no longer holds it.
func (c *Cursor) readStretch(after uint64) (*stretch, error) {
	s, next := &stretch{trails: map[string]*trail{}}, after+1
	err := c.directory.store.Changes(after, func(change store.Change) error {
		if change.Revision > min(next, c.snapshot.Revision()) {
			return errStretchEnds
		}
		next = change.Revision + 1
		return s.add(c, change)
	})
	if err != nil && !errors.Is(err, errStretchEnds) {
		return nil, err
	}
	if next <= c.snapshot.Revision() {
		return nil, errBehind
	}
	return s, nil
}

func (s *stretch) add(c *Cursor, change store.Change) (err error) {
	var halves [2]schema.Entry
	for i, encoded := range [...]string{change.Removed, change.Added} {
		if encoded == "" {
			continue
		}
		if halves[i], err = c.tree.Schema.DecodeEntry(encoded); err != nil {
			return err
		}
		s.changesReaders = s.changesReaders || halves[i].Has("musterReader")
		s.changesRights = s.changesRights || slices.ContainsFunc([]string{"musterOwner", "musterRegistrar", "member", "uniqueMember"}, halves[i].Has)
	}
	from, to := halves[0].DN, halves[1].DN
	t := s.trails[change.UUID]
	if t == nil {
		t = &trail{first: from}
		s.trails[strings.Clone(change.UUID)] = t
	} else if from.IsRoot() { // it was deleted and has come back, perhaps elsewhere
		t.renamed = true
	}
	if t.last = to; t.inScope.IsRoot() && !from.IsRoot() && c.scope.Contains(c.base, from) {
		t.inScope = from
	}
	if !from.IsRoot() && !to.IsRoot() && from.String() != to.String() {
		t.renamed, s.movesParent = true, s.movesParent || !change.Transient
		s.changesReaders = s.changesReaders || c.tree.IsClosed(to)
		s.changesRights = s.changesRights || !from.Within(c.tree.Services) // a group, perhaps
	}
	return nil
}

// result returns the entry of that name if the search finds it in its snapshot.
func (c *Cursor) result(dn schema.DN) *tree.Node {
	if node := c.tree.Get(dn); node != nil && c.scope.Contains(c.base, dn) && c.rights.MayRead(dn) && c.matches(node) {
		return node
	}
	return nil
}

func (c *Cursor) readsAll() bool { return c.rights.Hidden() == nil }

// overlap returns the part of the search's subtree that is below dn.
func (c *Cursor) overlap(dn schema.DN) (top schema.DN, ok bool) {
	if dn.Within(c.base) {
		return dn, true
	}
	return c.base, c.base.Within(dn)
}

func (c *Cursor) meetsClosure() bool {
	for closed := range c.tree.AllClosures {
		if _, ok := c.overlap(closed.DN); ok {
			return true
		}
	}
	return false
}

func (s *Sync) delete(uuid string, dn schema.DN, uncertain bool) {
	s.deletes = append(s.deletes, SyncItem{Kind: schema.Delete, UUID: uuid, Entry: schema.Entry{DN: dn}, Uncertain: uncertain})
}

// order starts a round of the deletes so far, and of these entries.
func (s *Sync) order(nodes []*tree.Node) {
	slices.SortFunc(s.deletes, func(a, b SyncItem) int {
		return cmp.Or(b.Entry.DN.Depth()-a.Entry.DN.Depth(), strings.Compare(a.UUID, b.UUID))
	})
	slices.SortFunc(nodes, func(a, b *tree.Node) int { return strings.Compare(a.DN.Key(), b.DN.Key()) })
	s.cursor.walk, s.whole = tree.WalkOver(slices.Compact(nodes)), false
}

// planRefresh sends what changed since csn, if the log tells. The copy may hold
// any state from then on, since it may have been cut off in a later round.
func (s *Sync) planRefresh(csn string) error {
	c := s.cursor
	revision, known := c.snapshot.Revision(), csn == s.CSN()
	if !known {
		var err error
		if revision, known, err = c.directory.store.RevisionAt(csn); err != nil {
			return err
		}
	}
	if !known || revision > c.snapshot.Revision() {
		s.planWhole(csn)
		return nil
	}
	changed, err := c.readStretch(revision)
	if errors.Is(err, errBehind) || err == nil && s.needsWhole(changed) {
		s.planWhole(csn)
		return nil
	}
	if err != nil {
		return err
	}
	var nodes []*tree.Node
	for uuid, t := range changed.trails {
		node := c.result(t.last)
		if node != nil {
			nodes = append(nodes, node)
		}
		if !t.inScope.IsRoot() && (node == nil || t.renamed) && c.rights.MayRead(t.inScope) {
			s.delete(uuid, t.inScope, true)
		}
	}
	s.order(nodes)
	return nil
}

// needsWhole reports whether the changes themselves do not say enough.
func (s *Sync) needsWhole(changed *stretch) bool {
	// Entries may have come or gone for this reader without changing.
	shifted := !s.cursor.readsAll() && (changed.changesReaders || changed.changesRights && s.cursor.meetsClosure())
	// Where a filter left a parent out, slapd made glue under a UUID of its own.
	// That keeps a moved entry from being deleted, and only a present phase clears it.
	return shifted || s.filtered && changed.movesParent
}

// planWhole sends everything to a copy whose state is unknown. If entries have
// moved since csn, the names that they now have may be held there by others.
// Then this round lists only what cannot have moved, so that the copy drops the
// rest, and a second round brings that back.
func (s *Sync) planWhole(csn string) {
	c := s.cursor
	if s.whole = true; !c.readsAll() {
		s.since = csn
	}
	if csn == "" || csn >= c.snapshot.state.MovedCSN {
		return
	}
	// A move restamps its whole subtree, so one old entry pins all above it.
	var pinned, others []*tree.Node
	aboveOld := map[string]bool{c.base.Key(): true}
	for _, node := range slices.Backward(slices.Collect(c.tree.Scan(c.base, schema.WholeSubtree).All)) {
		isPinned := aboveOld[node.DN.Key()] || node.First("entryCSN") <= csn
		if isPinned {
			aboveOld[node.DN.Parent().Key()] = true
		}
		switch {
		case !c.scope.Contains(c.base, node.DN):
		case isPinned:
			pinned = append(pinned, node)
		default:
			others = append(others, node)
		}
	}
	slices.Reverse(pinned)
	slices.Reverse(others)
	c.walk, s.second, s.between = tree.WalkOver(pinned), tree.WalkOver(others), justAfter(csn)
}

// planAdvance sends the difference from the results of before, which the copy holds.
func (s *Sync) planAdvance(before *Cursor) error {
	c := s.cursor
	changed, err := c.readStretch(before.snapshot.Revision())
	if err != nil {
		return err
	}
	s.held, s.since = map[uint64]bool{}, before.snapshot.state.CSN
	var nodes []*tree.Node
	compare := func(uuid string, t trail) {
		old, node := before.result(t.first), c.result(t.last)
		leavesName := t.renamed || t.last.IsRoot()
		switch isParent := !t.first.IsRoot() && before.tree.HasChildren(t.first); {
		case old != nil && (node == nil || t.renamed):
			s.delete(uuid, old.DN, isParent && !leavesName)
		// A parent that left the filter lives on in slapd as glue, under its UUID.
		case old == nil && leavesName && isParent && c.scope.Contains(c.base, t.first) && before.rights.MayRead(t.first):
			s.delete(uuid, t.first, true)
		}
		if node != nil && node != old {
			nodes, s.held[node.ID] = append(nodes, node), old != nil && !t.renamed
		}
	}
	for uuid, t := range changed.trails {
		compare(uuid, *t)
	}
	for _, top := range shiftedSubtrees(before, c) {
		for node := range c.tree.Scan(top, schema.WholeSubtree).All {
			if uuid := node.First("entryUUID"); changed.trails[uuid] == nil {
				changed.trails[uuid] = &trail{first: node.DN, last: node.DN}
				compare(uuid, *changed.trails[uuid])
			}
		}
	}
	s.order(nodes)
	return nil
}

// shiftedSubtrees returns those that the reader has gained or lost.
func shiftedSubtrees(before, after *Cursor) (tops []schema.DN) {
	for _, t := range []*tree.Tree{before.tree, after.tree} {
		for closed := range t.AllClosures {
			if top, ok := after.overlap(closed.DN); ok && before.rights.MayRead(top) != after.rights.MayRead(top) {
				tops = append(tops, top)
			}
		}
	}
	return tops
}
