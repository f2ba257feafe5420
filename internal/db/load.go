package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"example.com/muster/internal/db/store"
	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/util/progress"
	"example.com/muster/ldif"
	"example.com/muster/schema"
)

// loader fills the tree of a new store through the write path. Nothing reaches
// the disk unless all of it succeeds, and the log starts after it.
type loader struct {
	*batch
	tx transaction
	// provisional holds the keys of the containers that a file may still bring.
	provisional map[string]bool
	// orphans wait for their parents, by its key: dumps are not always in order.
	orphans map[string][]loadStep
	// Only read uses these.
	uuids map[string]bool
	steps int
}

type loadStep struct {
	*update
	file         string
	line, number int
}

func (s loadStep) wrap(err error) error {
	if s.file == "" {
		return fmt.Errorf("cannot make %s: %w", s.dn, err)
	}
	return fmt.Errorf("%s:%d: %s: %w", s.file, s.line, s.dn, err)
}

func (d *Directory) create(ctx context.Context, t *tree.Tree, startup Startup, settings store.Settings) error {
	// A serial that starts from the clock is likely to be ahead of that of a
	// store that this one replaces.
	l := &loader{
		batch:       d.newBatch(t, store.State{Serial: uint32(time.Now().Unix()), PrivateSince: "0"}),
		provisional: map[string]bool{}, orphans: map[string][]loadStep{}, uuids: map[string]bool{},
	}
	if !startup.NoBootstrap && !d.replica.Contains(t.Suffix) {
		if err := l.bootstrap(); err != nil {
			return err
		}
	}
	for _, path := range startup.Load {
		if err := l.loadFile(ctx, path); err != nil {
			return err
		}
		progress.Begin(ctx, "storing", progress.Unknown)
	}
	if err := cmp.Or(l.checkOrphans(), l.derive()); err != nil {
		return err
	}
	l.state.Revision, l.state.MovedCSN = 1, l.state.CSN
	l.state.RestartZone(0)
	first := &store.Batch{State: l.state, Settings: &settings}
	first.Entries = make([]store.EntryEffect, 0, t.Len())
	for node := range t.All {
		first.Entries = append(first.Entries, store.EntryEffect{ID: node.ID, Entry: &node.Entry, IsNew: true})
		if ttl := l.ttls[node.ID]; ttl > 0 {
			first.Leases = append(first.Leases, store.LeaseEffect{ID: node.ID, Lease: store.Lease{TTL: ttl, End: time.Now().Add(ttl)}})
		}
	}
	var indexing sync.WaitGroup
	defer indexing.Wait()
	indexing.Go(t.IndexValues)
	return d.store.Create(first)
}

func (l *loader) bootstrap() error {
	containers, err := l.directory.containers()
	if err != nil {
		return err
	}
	for _, container := range containers {
		u, err := l.directory.prepare(Update{Operation: container}, false)
		if err == nil && l.directory.replica.Contains(u.dn) {
			continue
		}
		if err == nil {
			err = l.apply(loadStep{update: u})
		}
		if err != nil {
			return err
		}
		l.provisional[u.dn.Key()] = true
	}
	return nil
}

// loadFile reads and prepares records on one core while it applies them on another.
func (l *loader) loadFile(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var readErr error
	prepared := make(chan loadStep, 128)
	go func() {
		defer close(prepared)
		readErr = l.read(ctx, path, progress.Reading(ctx, "loading", file), prepared)
	}()
	logging, records := time.NewTicker(2*time.Second), 0
	defer logging.Stop()
	for step := range prepared {
		if records++; records%1024 == 0 {
			select {
			case <-logging.C:
				l.directory.config.Logger.Info("loading", "file", path, "records", records)
			default:
			}
		}
		if err := l.apply(step); err != nil {
			return err
		}
	}
	if readErr == nil {
		l.directory.config.Logger.Info("loaded", "file", path, "records", records)
	}
	return readErr
}

func (l *loader) read(ctx context.Context, path string, file io.Reader, prepared chan<- loadStep) error {
	reader := ldif.NewReader(path, file)
	reader.OpenFile = func(path string) (fs.File, error) { return os.Open(path) }
	for ctx.Err() == nil {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		u, err := l.prepare(ctx, record)
		if err != nil {
			return fmt.Errorf("%s:%d: %.200s: %w", path, record.Line, record.DN, err)
		}
		l.steps++
		select {
		case prepared <- loadStep{u, path, record.Line, l.steps}:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// PortableAttributes are the operational attributes that an entry keeps when it comes from a dump or a provider.
var PortableAttributes = []string{"entryUUID", "createTimestamp", "creatorsName", "modifyTimestamp", "modifiersName"}

func (l *loader) prepare(ctx context.Context, record ldif.Record) (*update, error) {
	for _, control := range record.Controls {
		if control.Critical {
			return nil, fmt.Errorf("--load cannot obey the critical control %s; use muster import", control.OID)
		}
	}
	u, err := l.directory.prepare(Update{Operation: record.Operation}, true)
	if err == nil {
		err = l.directory.hashPasswords(ctx, u, schema.Values{}, true)
	}
	if err != nil {
		return nil, err
	}
	for _, edit := range u.edits {
		if edit.Attribute.Type.Name() == "entryUUID" {
			if l.uuids[edit.Values[0]] {
				return nil, fmt.Errorf("entryUUID %s belongs to an earlier entry too", edit.Values[0])
			}
			l.uuids[edit.Values[0]] = true
		}
	}
	return u, nil
}

func (l *loader) apply(step loadStep) error {
	key, parent := step.dn.Key(), step.dn.Parent()
	if step.Kind == schema.Add && parent.Within(l.tree.Suffix) && l.tree.Get(parent) == nil {
		l.orphans[parent.Key()] = append(l.orphans[parent.Key()], step)
		return nil
	}
	step.overwrites = l.provisional[key]
	delete(l.provisional, key)
	tx := &l.tx
	tx.restart(l.batch, l.directory.Admin())
	if _, err := tx.apply(step.update); err != nil {
		return step.wrap(err)
	}
	if step.Kind != schema.Add {
		tx.propagate() // derive finds any cycle
	}
	tx.keepLeases()
	l.state, l.leaseEffects = tx.state, nil

	children := l.orphans[key]
	delete(l.orphans, key)
	for _, child := range children {
		if err := l.apply(child); err != nil {
			return err
		}
	}
	return nil
}

// derive runs once, on the whole tree: a dump's order is not that of its requirements.
func (l *loader) derive() error {
	tx := l.begin(l.directory.Admin())
	if cycle := tx.deriveAdded(l.tree.All); cycle != nil {
		return fmt.Errorf("%s: %w", cycle.DN, cycle.Err)
	}
	l.state = tx.state
	return nil
}

// checkOrphans names the first entry whose parent is in no file.
func (l *loader) checkOrphans() error {
	waiting := map[string]bool{}
	for _, steps := range l.orphans {
		for _, step := range steps {
			waiting[step.dn.Key()] = true
		}
	}
	var first loadStep
	for parent, steps := range l.orphans {
		if !waiting[parent] && (first.update == nil || steps[0].number < first.number) {
			first = steps[0]
		}
	}
	if first.update == nil {
		return nil
	}
	return first.wrap(fmt.Errorf("its parent %s does not exist", first.dn.Parent()))
}
