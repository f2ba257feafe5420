package db

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"example.com/muster/internal/audit"
	"example.com/muster/internal/auth/access"
	"example.com/muster/internal/db/csn"
	"example.com/muster/internal/db/lease"
	"example.com/muster/internal/db/store"
	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/model"
	"example.com/muster/schema"
)

// transaction is one command at work on a batch's tree. It ends in keep or undo.
type transaction struct {
	*batch
	author Identity
	origin audit.Origin
	// checkFailed says why it deletes.
	checkFailed bool
	now         time.Time
	// state and ttls shadow the batch's until keep.
	state store.State
	ttls  map[uint64]time.Duration

	swaps   []change // as the tree saw them, where a move is a delete and an add
	changes []change // as the log sees them
	// propagated counts the changes whose consequences have been derived.
	propagated int
	affectsDNS bool
	// admitted is set once a draft has been held to the rules, which the server's own writes are not.
	admitted bool
	// replicating keeps the authors and times that entries bring.
	replicating bool
	// stamps are those of the modify under way, which stay as it wrote them.
	stamps []string
	// triggered is set while a Trigger runs. What that changes goes on counting for its modifiersName.
	triggered bool
	// deletedClosures holds by key the entries with a musterReader that it has deleted.
	deletedClosures map[string]*tree.Node
	// purged holds the UUIDs of the entries whose past values are to go.
	purged []string

	// cost stands for the work so far, in bytes.
	cost int
	// long is set while it is the long command's, and mayBeLong if it could become that.
	long      *longCommand
	mayBeLong bool
	// halted is why it has stopped short.
	halted error
	// gathers lets modifies of large entries wait, since nothing reads the tree but further updates.
	gathers bool
	large   largeEntries
}

// change is an entry before and after; either may be nil.
type change struct {
	before, after *tree.Node
	csn           string
}

func (c change) id() uint64 { return cmp.Or(c.before, c.after).ID }

func (b *batch) begin(author Identity) *transaction {
	tx := new(transaction)
	tx.restart(b, author)
	return tx
}

// restart is begin in the memory of a transaction that has ended.
func (tx *transaction) restart(b *batch, author Identity) {
	*tx = transaction{batch: b, author: author, now: time.Now(), state: b.state, swaps: tx.swaps[:0], changes: tx.changes[:0]}
}

func (tx *transaction) swap(before, after *tree.Node) {
	tx.affectsDNS = tx.tree.Swap(before, after) || tx.affectsDNS
	tx.swaps = append(tx.swaps, change{before: before, after: after})
	tx.cost += stepCost + cmp.Or(after, before).BERSize()
	tx.long.noteSwap(before, after)
}

func (tx *transaction) nextCSN() string {
	tx.state.CSN = csn.Next(tx.state.CSN, cmp.Or(tx.clock, tx.now), tx.directory.config.ServerID)
	return tx.state.CSN
}

// stamp sets the operational attributes of a draft that is about to be stored.
// Those that a new entry brings from a dump stay.
func (tx *transaction) stamp(draft *schema.Draft, isNew bool) {
	at := tx.now
	if !tx.clock.IsZero() && tx.clock.Before(at) { // or a client that polls by timestamp would miss the long command
		at = tx.clock
	}
	if second := at.Unix(); second != tx.stamped {
		tx.stamped, tx.timestamp = second, schema.FormatTime(at)
	}
	now, author := tx.timestamp, tx.author.DN().String()
	set := func(name, value string) {
		if value != "" && !tx.replicating && (!isNew || draft.First(name) == "") && !slices.Contains(tx.stamps, name) {
			draft.Set(name, value)
		}
	}
	if isNew {
		set("entryUUID", uuid.Must(uuid.NewV7()).String()) // these rise, so a ranking by age can tell the order within a second
		set("creatorsName", author)
		set("createTimestamp", now)
	}
	draft.Set("entryCSN", tx.nextCSN())
	if isNew || !tx.triggered {
		set("modifiersName", author)
	}
	set("modifyTimestamp", now)
}

// put stores a draft as the next state of before, which is nil for a new entry
// and already out of the tree for one that moves.
func (tx *transaction) put(before *tree.Node, draft *schema.Draft) *tree.Node {
	return tx.putWithFlaw(before, draft, nil)
}

func (tx *transaction) putWithFlaw(before *tree.Node, draft *schema.Draft, flaw *tree.Flaw) *tree.Node {
	tx.stamp(draft, draft.First("entryCSN") == "")
	after := &tree.Node{Entry: draft.Entry(), Flaw: flaw}
	if before == nil {
		tx.state.LastID++
		after.ID = tx.state.LastID
	} else {
		after.ID = before.ID
	}
	tx.swap(tx.tree.ByID(after.ID), after)
	tx.changes = append(tx.changes, change{before, after, tx.state.CSN})
	return after
}

// putIfChanged is put for an entry that keeps its name. A write that changes
// nothing leaves no trace.
func (tx *transaction) putIfChanged(before *tree.Node, draft *schema.Draft) *tree.Node {
	if draft.Entry().Equal(before.Entry) {
		return before
	}
	return tx.put(before, draft)
}

// removeSubtree deletes an entry and all below it, children first.
func (tx *transaction) removeSubtree(root *tree.Node) {
	tx.long.vacate(root.DN)
	for _, node := range slices.Backward(tx.subtree(root)) {
		tx.long.pause()
		tx.swap(node, nil)
		tx.changes = append(tx.changes, change{before: node, csn: tx.nextCSN()})
		if node.IsDynamic() {
			tx.setLease(node.ID, 0)
		}
		if node.Has(model.AttrReader) {
			if tx.deletedClosures == nil {
				tx.deletedClosures = map[string]*tree.Node{}
			}
			tx.deletedClosures[node.DN.Key()] = node
		}
	}
	tx.rememberClosedName(root)
}

func (tx *transaction) subtree(root *tree.Node) []*tree.Node {
	return slices.Collect(tx.tree.Scan(root.DN, schema.WholeSubtree).All)
}

func (tx *transaction) setLease(id uint64, ttl time.Duration) {
	if tx.ttls == nil {
		tx.ttls = map[uint64]time.Duration{}
	}
	tx.ttls[id] = ttl
}

// ttl returns the TTL of an entry's lease, or zero.
func (tx *transaction) ttl(id uint64) time.Duration {
	if ttl, ok := tx.ttls[id]; ok {
		return ttl
	}
	return tx.batch.ttl(id)
}

func (b *batch) ttl(id uint64) time.Duration {
	ttl, ok := b.ttls[id]
	if !ok {
		ttl, _ = b.directory.leases.Get(id)
	}
	return ttl
}

func (tx *transaction) undo() {
	for _, swap := range slices.Backward(tx.swaps) {
		tx.tree.Swap(swap.after, swap.before)
	}
}

// keep adds the transaction's effects to the batch.
func (tx *transaction) keep() {
	if len(tx.changes) > 0 {
		tx.state.Revision++
	}
	if tx.affectsDNS {
		tx.state.Serial = tx.directory.nextSerial(tx.state.Serial)
	}
	if tx.state.Replica.IsPrivate() != tx.batch.state.Replica.IsPrivate() { // documents leave DNS, or come back
		tx.state.RestartZone(1)
	}
	audiences := tx.audiences()
	for i, c := range tx.changes {
		effect := store.EntryEffect{ID: c.id(), IsNew: c.before == nil}
		if c.after != nil {
			effect.Entry, effect.Flaw = &c.after.Entry, c.after.Flaw.Encode()
		}
		if c.before != nil && c.after != nil && !c.before.DN.Equal(c.after.DN) {
			tx.state.MovedCSN = c.csn
		}
		if c.before != nil && c.before.Flaw != nil || effect.Flaw != "" { // which the log does not keep
			tx.state.RestartZone(0)
		}
		tx.entryEffects, tx.log = append(tx.entryEffects, effect), append(tx.log, Change{tx.record(i, c), c.before, c.after})
		tx.log[len(tx.log)-1].Audience = audiences.Of(c.before, c.after)
		tx.origins = append(tx.origins, tx.origin)
		tx.long.spend(stepCost / 8)
	}
	tx.keepLeases()
	tx.purge = append(tx.purge, tx.purged...)
	tx.batch.state = tx.state
	tx.batch.cost += tx.cost
}

func (tx *transaction) keepLeases() {
	if len(tx.ttls) == 0 {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(tx.ttls)) { // bbolt is slow on keys out of order
		ttl := tx.ttls[id]
		if ttl != tx.batch.ttl(id) || ttl > lease.Short {
			tx.leaseEffects = append(tx.leaseEffects, store.LeaseEffect{ID: id, Lease: store.Lease{TTL: ttl, End: tx.now.Add(ttl)}})
		}
		tx.batch.ttls[id] = ttl
	}
}

func (tx *transaction) record(index int, c change) store.Change {
	node := cmp.Or(c.after, c.before)
	record := store.Change{
		Revision: tx.state.Revision, Index: uint32(index), Serial: tx.state.Serial,
		CSN: c.csn, UUID: node.First("entryUUID"), Author: tx.author.DN().String(),
		Transient: tx.directory.rules.IsTransient(node), CheckFailed: tx.checkFailed && c.after == nil,
	}
	removed, added := tree.Difference(c.before, c.after)
	if c.before != nil {
		record.Removed = string(removed.AppendBER(make([]byte, 0, 1024)))
	}
	if c.after != nil {
		record.Added = string(added.AppendBER(make([]byte, 0, 1024)))
	}
	return record
}

// audiences says who may read the history of the transaction's changes.
func (tx *transaction) audiences() *access.Audiences {
	audiences := access.NewAudiences(tx.tree)
	for _, swap := range tx.swaps {
		audiences.Note(swap.before)
		audiences.Note(swap.after)
		tx.long.spend(stepCost / 16)
	}
	return audiences
}
