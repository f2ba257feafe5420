package directory

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"time"

	"example.com/muster/internal/store"
	"example.com/muster/internal/tree"
	"example.com/muster/schema"
)

// batch is a private copy of the directory, with the effects of the commands
// that have succeeded on it.
type batch struct {
	directory *Directory
	tree      *tree.Tree
	state     store.State
	// settings, if set, replace the stored ones.
	settings *store.Settings

	entryEffects []store.EntryEffect
	leaseEffects []store.LeaseEffect
	log          []logged
	purge        []string
	// ttls holds the leases that start anew with the commit; zero ends one.
	ttls map[uint64]time.Duration
	// added is the draft of the latest add, whose memory the next one uses.
	added *schema.Draft
	// timestamp is the second stamped as text.
	timestamp string
	stamped   int64
}

func (d *Directory) newBatch(t *tree.Tree, state store.State) *batch {
	return &batch{directory: d, tree: t, state: state, ttls: map[uint64]time.Duration{}}
}

// nextBatch starts from the latest state. Only the newest copy of a tree may be used.
func (d *Directory) nextBatch(base *Snapshot) *batch {
	if d.member != nil {
		d.member.proposed = nil
	}
	return d.newBatch(base.tree.Clone(), base.state)
}

func (b *batch) differsFrom(base *Snapshot) bool {
	return len(b.log) > 0 || len(b.leaseEffects) > 0 || b.state != base.state || b.settings != nil
}

func (b *batch) effects(base uint64) *store.Batch {
	effects := &store.Batch{Base: base, State: b.state, Settings: b.settings, Entries: b.entryEffects, Leases: b.leaseEffects, Purge: b.purge, Log: make([]store.Change, len(b.log))}
	for i := range b.log {
		effects.Log[i] = b.log[i].Change
	}
	return effects
}

func (b *batch) evaluate(commands []*command) (err error) {
	defer func() { // a bug costs this copy, not the server
		if cause := recover(); cause != nil {
			b.directory.config.Logger.Error("a write panicked", "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	for _, c := range commands {
		tx := b.begin(c.author)
		if c.err = tx.checkAuthor(); c.err == nil {
			c.err = c.evaluate(tx)
		}
		if c.err == nil {
			c.err = cmp.Or(b.directory.member.checkShared(tx.changes), tx.checkQuotas())
		}
		if c.err != nil {
			tx.undo()
		} else {
			tx.propagate() // a command that can make a cycle has done this itself
			tx.keep()
		}
		c.revision = b.state.Revision
	}
	return nil
}
