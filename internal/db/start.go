package db

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/muster/internal/db/store"
	"example.com/muster/internal/db/tree"
	"example.com/muster/schema"
)

// Startup is what Start needs beyond the Config.
type Startup struct {
	Rules tree.Rules
	// Zone sums up the settings that shape DNS answers, the zone's name in its
	// first word. When it differs from the last start's, the serial rises.
	Zone string
	// Load names LDIF files for a new store.
	Load []string
	// NoBootstrap leaves a new store without the standard containers.
	NoBootstrap bool
}

// Start reads the store, or fills a new one, and begins to serve.
func (d *Directory) Start(ctx context.Context, startup Startup) error {
	d.rules, d.zone = startup.Rules, startup.Zone
	settings := store.Settings{Suffix: d.Suffix().String(), Schema: d.schema.Extra(), Zone: startup.Zone, Seed: *d.seed.Load()}
	t := tree.New(d.schema, d.layout, d.rules.NewIndex())
	var err error
	if d.store.IsNew() {
		err = d.create(ctx, t, startup, settings)
	} else {
		if len(startup.Load) > 0 {
			d.config.Logger.Warn("--load is skipped because the store exists; use muster import to add to it", "files", startup.Load)
		}
		err = d.reopen(t, settings)
	}
	if err != nil {
		return err
	}
	if err := d.replica.checkOwn(t, d.store.State().Replica); err != nil {
		return err
	}
	if err := cmp.Or(d.catchUp(t), d.restoreLeases()); err != nil {
		return err
	}
	d.store.DropPages()
	d.current.Store(d.snapshotOf(t))
	d.running.Go(d.write)
	d.running.Go(d.stayAwake)
	d.running.Go(d.waitForBinds)
	d.running.Go(d.releaseHolds)
	return nil
}

func (d *Directory) reopen(t *tree.Tree, settings store.Settings) error {
	if err := readTree(d.store, t); err != nil {
		return err
	}
	saved, state := d.store.Settings(), d.store.State()
	if saved == settings && state.Applied == 0 {
		return nil
	}
	if err := d.checkKnows(saved.Cluster); err != nil {
		return err
	}
	suspects := &tree.Walk{}
	if saved.Schema != settings.Schema {
		suspects = t.Scan(t.Suffix, schema.WholeSubtree)
	} else if firstWord(saved.Zone) != firstWord(settings.Zone) { // names may have grown too long
		suspects = t.Scan(t.Services, schema.WholeSubtree)
	}
	for node := range suspects.All {
		if err := t.Recheck(d.rules, node); err != nil {
			return fmt.Errorf("the stored entry %s does not fit this --schema or --zone: %w", node.DN, err)
		}
	}
	if d.isMember() { // the leader's settings count
		return nil
	}
	state.Applied = 0
	if saved.Zone != settings.Zone || saved.Cluster != nil {
		state.RestartZone(1)
	}
	return d.store.Commit(&store.Batch{Base: state.Revision, State: state, Settings: &settings})
}

// catchUp does what the store's last server did not: one of an earlier format
// had other rules, and a replica left the derived attributes to its provider.
func (d *Directory) catchUp(t *tree.Tree) error {
	state, format := d.store.State(), d.store.Format()
	leaves := !d.isMember() && (format == 1 || d.replica.isOtherThan(state.Replica))
	upgrades := !d.isMember() && state.PrivateSince == "" // in a cluster the leader does
	if !leaves && !upgrades && format == store.Format {
		return nil
	}
	b := d.newBatch(t, state)
	tx := b.begin(Identity{})
	if format < 3 {
		d.announcePrivacy(t)
	}
	if upgrades {
		tx.makePrivate()
	}
	if leaves {
		tx.leaveProvider()
	}
	tx.propagate()
	tx.keep()
	if leaves || upgrades {
		b.state.RestartZone(0)
	}
	effects := b.effects(state.Revision)
	effects.Upgrade = true
	return d.store.Commit(effects)
}

// leaveProvider forgets a base that is no longer replicated, and derives all entries here.
func (tx *transaction) leaveProvider() {
	var kept []store.Replica
	for position := range tx.state.Replica.All {
		if tx.directory.replica.own(position) {
			kept = append(kept, position)
		} else {
			tx.dropUnfinished(position.Filling)
		}
	}
	tx.state.Replica = store.Chain(kept)
	tx.deriveAll()
	tx.state.RestartZone(1) // the zone of format 1 had fewer kinds of names, too
}

func (d *Directory) isMember() bool { return d.member != nil && d.member.cluster.IsMember() }

// checkKnows makes sure that a member can read whatever its cluster may write.
func (d *Directory) checkKnows(cluster *store.Cluster) error {
	if cluster == nil || !d.isMember() {
		return nil
	}
	for _, name := range cluster.Attributes {
		if d.schema.AttributeType(name) == nil {
			return fmt.Errorf("the cluster's schema has %s, which this node lacks: run the same version and --schema as the others", name)
		}
	}
	return nil
}

func firstWord(text string) string {
	word, _, _ := strings.Cut(text, " ")
	return word
}

// readTree fills an empty tree from the store.
func readTree(st *store.Store, t *tree.Tree) error {
	return t.Fill(func(visit func(*tree.Node)) error { return eachStored(st, t, visit) })
}

// eachStored visits the entries, under t's schema, in the order of their IDs.
func eachStored(st *store.Store, t *tree.Tree, visit func(*tree.Node)) error {
	return st.Entries(func(id uint64, encoded string) error {
		entry, err := t.Schema.DecodeEntry(encoded)
		if err != nil {
			return err
		}
		flaw, err := tree.FlawAfter(encoded)
		visit(&tree.Node{Entry: entry.Compact(), ID: id, Flaw: flaw})
		return err
	})
}

func (d *Directory) restoreLeases() error {
	leases, err := d.store.Leases()
	now := time.Now()
	for id, stored := range leases {
		// Counted from now, the end follows the monotonic clock.
		d.leases.Set(id, stored.TTL, now.Add(min(stored.End.Sub(now), stored.TTL)))
	}
	d.leases.Awake(now)
	return err
}
