package directory

import (
	"context"
	"errors"
	"slices"

	"example.com/muster/internal/memory"
	"example.com/muster/internal/tree"
	"example.com/muster/schema"
)

// What a write takes in memory, as the stresses of musterbench measure it.
const (
	keptPerEntry, keptPerValue = 800, 64
	workPerEntry, workPerValue = 4000, 500
	workPerByte                = 6
	// valuesPerEntry stands in for the values of a stored entry, most of which it shares with others in the index.
	valuesPerEntry = 4
	// workPerArgumentByte is for a Procedure, whose argument unfolds into entries.
	workPerArgumentByte = 24
)

// Memory returns the budget that writes are held to.
func (d *Directory) Memory() *memory.Budget { return d.memory }

func (d *Directory) storedMemory() int64 {
	snapshot := d.current.Load()
	if snapshot == nil {
		return 0
	}
	return keptBy(snapshot.tree.Usage())
}

func keptBy(usage tree.Usage) int64 {
	return costOfAdding(usage.Entries, usage.Entries*valuesPerEntry, usage.Bytes).Kept
}

func costOfAdding(entries, values, bytes int64) memory.Cost {
	return memory.Cost{
		Work: entries*workPerEntry + values*workPerValue + bytes*workPerByte,
		Kept: entries*keptPerEntry + values*keptPerValue + bytes,
	}
}

// CheckRoom refuses ahead of time adds that would not fit in one transaction.
func (d *Directory) CheckRoom(entries, values, bytes int64) error {
	reservation := d.memory.Reserve()
	defer reservation.Release()
	return reservation.Add(costOfAdding(entries, values, bytes))
}

// Reserve sets aside the memory for one update of a transaction.
func (d *Directory) Reserve(reservation *memory.Reservation, who Identity, u Update) error {
	return d.reserve(reservation, who, u, false)
}

// reserve counts the stored entries that an update writes, each once. It leaves
// out that of a lone update, since the writer takes only so many at a time.
func (d *Directory) reserve(reservation *memory.Reservation, who Identity, u Update, alone bool) error {
	values, bytes := u.Size()
	cost := costOfAdding(1, values, bytes)
	if u.Kind == schema.Add {
		return reservation.Add(cost)
	}
	cost.Kept = 0 // only the writer can tell
	takesSubtree := u.Kind == schema.Rename || u.Kind == schema.Delete && u.Subtree
	if alone && !takesSubtree {
		return reservation.Add(cost)
	}
	if t, node := d.writable(who, u.DN); node != nil && reservation.IsFirst(node.ID) {
		stored := tree.Usage{Bytes: int64(node.UserSize())}
		if takesSubtree {
			stored = t.Measure(node.DN)
		}
		touched := costOfAdding(stored.Entries, 0, stored.Bytes)
		if u.Kind == schema.Delete {
			touched.Work = touched.Work * 2 / 3 // it builds no new entries
			cost.Kept = -keptBy(tree.Usage{Entries: stored.Entries + 1, Bytes: stored.Bytes})
		}
		if !alone || stored.Entries > 0 {
			cost.Work += touched.Work
		}
	}
	return reservation.Add(cost)
}

// writable returns nil for an entry that who may not write, whose size is none of its business.
func (d *Directory) writable(who Identity, name string) (*tree.Tree, *tree.Node) {
	snapshot := d.Snapshot()
	if snapshot == nil {
		return nil, nil
	}
	v := view{directory: d, tree: snapshot.tree, rights: d.rights(snapshot.tree, who)}
	if node, err := v.find(name); err == nil && v.rights.MayWrite(node) {
		return v.tree, node
	}
	return nil, nil
}

// applyInMemory is apply within the memory limit.
func (d *Directory) applyInMemory(ctx context.Context, who Identity, updates []Update) (outcome Outcome, err error) {
	own := d.memory.Reserve()
	defer own.Release()
	reservation := memory.ReservedIn(ctx)
	if reservation == nil {
		reservation = &own
		for i := 0; err == nil && i < len(updates); i++ {
			err = d.reserve(reservation, who, updates[i], len(updates) == 1)
		}
	}
	if err == nil {
		err = reservation.Start()
	}
	if err != nil && reservation == &own && len(updates) == 1 && updates[0].Kind == schema.Delete {
		return d.deleteInParts(ctx, who, updates[0])
	}
	if err != nil {
		return outcome, err
	}
	err = d.memory.Try(func() (err error) {
		outcome, err = d.apply(ctx, who, updates)
		return err
	})
	return outcome, err
}

// callInMemory is call within the memory limit.
func (d *Directory) callInMemory(ctx context.Context, who Identity, name string, argument []byte) ([]byte, error) {
	reservation := d.memory.Reserve()
	defer reservation.Release()
	if err := reservation.Add(memory.Cost{Work: int64(len(argument)) * workPerArgumentByte}); err != nil {
		return nil, err
	}
	if err := reservation.Start(); err != nil {
		return nil, err
	}
	return d.call(ctx, who, name, argument)
}

// deleteInParts takes a subtree that is too large to go at once, children first.
// A full server could else never be rid of it.
func (d *Directory) deleteInParts(ctx context.Context, who Identity, request Update) (Outcome, error) {
	d.deleting.Lock()
	defer d.deleting.Unlock()
	root, ids, err := d.doomed(who, request)
	for err == nil && len(ids) > 0 {
		t := d.current.Load().tree
		var part []Update
		taken := 0
		for work := int64(0); taken < len(ids) && work <= d.memory.Limit()/32; taken++ {
			if node := t.ByID(ids[taken]); node != nil && node.DN.Within(root) {
				part = append(part, Update{Operation: schema.Operation{Kind: schema.Delete, DN: node.DN.String()}, Subtree: true})
				work += costOfAdding(1, 0, int64(node.UserSize())).Work
			}
		}
		_, err = d.apply(ctx, who, part)
		if refused, ok := errors.AsType[*UpdateError](err); ok {
			err, taken = d.unlessGone(part[refused.Index].DN, refused.Err), 0
		}
		ids = ids[taken:]
	}
	if err != nil {
		return Outcome{}, err
	}
	request.Assertion = nil // it held at the start
	return d.apply(ctx, who, []Update{request})
}

// doomed returns the IDs of the entries below that of a delete, children first, if all of it is allowed.
func (d *Directory) doomed(who Identity, request Update) (root schema.DN, ids []uint64, err error) {
	u, err := d.prepare(request, false)
	if err != nil {
		return root, nil, err
	}
	snapshot := d.current.Load()
	tx := d.newBatch(snapshot.tree, snapshot.state).begin(who)
	if _, err := tx.findTarget(tx.view(), u); err != nil || !u.Subtree {
		return root, nil, err
	}
	for node := range snapshot.tree.Scan(u.dn, schema.Subordinates).All {
		ids = append(ids, node.ID)
	}
	slices.Reverse(ids)
	return u.dn, ids, nil
}

// unlessGone drops the refusal to delete an entry that has left meanwhile.
func (d *Directory) unlessGone(name string, refusal error) error {
	if dn, err := d.schema.ParseDN(name); err == nil && d.current.Load().tree.Get(dn) == nil {
		return nil
	}
	return refusal
}
