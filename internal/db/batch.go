package db

import (
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"example.com/muster/internal/audit"
	"example.com/muster/internal/db/store"
	"example.com/muster/internal/db/tree"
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
	log          []Change
	purge        []string
	// origins has an element for each of the log, unless another node has evaluated the batch.
	origins []audit.Origin
	// ttls holds the leases that start anew with the commit; zero ends one.
	ttls map[uint64]time.Duration
	// added is the draft of the latest add, whose memory the next one uses.
	added *schema.Draft
	// timestamp is the second stamped as text.
	timestamp string
	stamped   int64
	// cost sums up that of its transactions.
	cost int
	// clock, unless it is zero, is the time in its CSNs and timestamps.
	clock time.Time
	// part, if set, is staged in place of its own effects, which it adopts from such parts.
	part   *store.Batch
	adopts bool
}

func (d *Directory) newBatch(t *tree.Tree, state store.State) *batch {
	return &batch{directory: d, tree: t, state: state, ttls: map[uint64]time.Duration{}}
}

// nextBatch starts from the latest state. Only the newest copy of a tree may be used.
func (d *Directory) nextBatch(base *Snapshot) *batch {
	if d.member != nil {
		d.member.proposed = nil
	}
	b := d.newBatch(base.tree.Clone(), base.state)
	b.state.Parts = 0 // of a command that has failed
	d.long.precede(b)
	return b
}

func (b *batch) differsFrom(base *Snapshot) bool {
	return len(b.log) > 0 || len(b.leaseEffects) > 0 || b.state != base.state || b.settings != nil || b.part != nil
}

func (b *batch) effects(base uint64) *store.Batch {
	effects := b.part
	switch {
	case b.adopts:
		effects = &store.Batch{Adopts: true}
	case effects == nil:
		effects = &store.Batch{Entries: b.entryEffects, Leases: b.leaseEffects, Log: records(b.log)}
	}
	effects.Base, effects.State, effects.Settings, effects.Purge = base, b.state, b.settings, b.purge
	effects.IsTerse = b.directory.current.Load().isUpgraded()
	return effects
}

func records(log []Change) []store.Change {
	changes := make([]store.Change, len(log))
	for i := range log {
		changes[i] = log[i].Change
	}
	return changes
}

// evaluate returns the first of the commands, as many as the batch has room for.
func (b *batch) evaluate(commands []*command) (taken []*command, err error) {
	taken = commands
	defer b.directory.catchPanic(&err)
	room := min(len(commands), maxBatch)
	b.entryEffects, b.log, b.origins = slices.Grow(b.entryEffects, room), slices.Grow(b.log, room), slices.Grow(b.origins, room)
	tx := new(transaction)
	for i, c := range commands {
		if i == maxBatch || b.cost > maxBatchCost {
			return commands[:i], nil
		}
		settings := b.settings
		tx.restart(b, c.author)
		if c.err = tx.evaluate(c); c.err == nil {
			c.err = b.directory.long.letPass(tx)
		}
		if c.err != nil {
			tx.undo()
			b.settings = settings
		} else {
			tx.keep()
		}
		c.revision = b.state.Revision
	}
	return commands, nil
}

// catchPanic lets a bug cost a copy of the tree, not the server.
func (d *Directory) catchPanic(err *error) {
	if cause := recover(); cause != nil {
		d.config.Logger.Error("a write panicked", "cause", cause, "stack", string(debug.Stack()))
		*err = fmt.Errorf("internal error: %v", cause)
	}
}
