package db

import (
	"context"
	"os"
	"slices"
	"strconv"
	"time"

	"example.com/muster/internal/db/csn"
	"example.com/muster/internal/db/store"
	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/internal/util/progress"
	"example.com/muster/schema"
)

// Spool writes a backup of the present state to a file that is gone once it is closed. It checks no rights.
func (d *Directory) Spool(ctx context.Context) (*os.File, error) {
	var snapshot *Snapshot
	var capture *store.Capture
	// On the writer's goroutine, the snapshot and the file hold the same state.
	err := d.onWriter(func() (err error) {
		snapshot = d.current.Load()
		capture, err = d.store.Capture()
		return err
	})
	if err != nil {
		return nil, err
	}
	defer capture.Release()
	entries := make([]store.EntryEffect, 0, snapshot.tree.Len())
	for node := range snapshot.tree.All {
		entries = append(entries, store.EntryEffect{ID: node.ID, Entry: &node.Entry, Flaw: node.Flaw.Encode()})
	}
	return capture.Spool(ctx, entries)
}

// restampsPerRevision bounds the memory of one commit, and the work of one trim.
const restampsPerRevision = 2000

// Supersede puts a restored store's revision, serial, CSNs and epochs above those of the lost server.
func Supersede(ctx context.Context, st *store.Store, rules tree.Rules, jump uint32) error {
	progress.Begin(ctx, "reading the store", progress.Unknown)
	t, err := StoredTree(st, rules)
	if err != nil {
		return err
	}
	state := st.State()
	state.Revision += uint64(jump)
	state.Restored = state.Revision
	state.RestartZone(min(jump+serialLag(state.Serial, time.Now()), MaxSerialJump))
	if err := st.Commit(&store.Batch{Base: st.State().Revision, State: state}); err != nil || t.Len() == 0 {
		return err
	}
	last, serverID, err := csn.Parse(state.CSN)
	if err != nil {
		return err
	}
	// A server whose last CSN was ahead of the clock went on counting within that instant.
	now := slices.MaxFunc([]time.Time{time.Now(), last.Add(time.Millisecond)}, time.Time.Compare)
	d := &Directory{config: Config{ServerID: serverID}, rules: rules}
	parentsFirst := slices.Collect(t.Scan(t.Suffix, schema.WholeSubtree).All)
	restamping := progress.Begin(ctx, "renewing entries", len(parentsFirst))
	for nodes := range slices.Chunk(parentsFirst, restampsPerRevision) {
		restamping.Add(len(nodes))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		b := d.newBatch(t, st.State())
		tx := b.begin(Identity{})
		tx.now = now
		epochs := deriver{transaction: tx}
		for _, node := range nodes {
			draft := t.Schema.Edit(node.Entry)
			draft.Set("entryCSN", tx.nextCSN())
			// The lost server may have named later leaders, which would fence this one out.
			if epoch, err := strconv.ParseUint(node.First(model.AttrEpoch), 10, 64); err == nil && epochs.Derives(node.DN) {
				draft.Set(model.AttrEpoch, strconv.FormatUint(epochs.NextEpoch(epoch), 10))
			}
			tx.changes = append(tx.changes, change{before: node, after: &tree.Node{Entry: draft.Entry(), ID: node.ID, Flaw: node.Flaw}, csn: tx.state.CSN})
		}
		tx.state.MovedCSN = tx.state.CSN // the lost server may have moved anything
		tx.keep()
		if err := st.Commit(b.effects(st.State().Revision)); err != nil {
			return err
		}
	}
	return nil
}

// StoredTree reads the entries of a store that no directory has open,
// under the schema that the store remembers.
func StoredTree(st *store.Store, rules tree.Rules) (*tree.Tree, error) {
	s, err := schema.Restore(st.Settings().Schema)
	if err != nil {
		return nil, err
	}
	suffix, err := s.ParseDN(st.Settings().Suffix)
	if err != nil {
		return nil, err
	}
	t := tree.New(s, tree.NewLayout(s, suffix), rules.NewIndex())
	return t, readTree(st, t)
}
