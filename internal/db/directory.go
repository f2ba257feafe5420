package db

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"example.com/muster/internal/audit"
	"example.com/muster/internal/auth/access"
	"example.com/muster/internal/auth/password"
	"example.com/muster/internal/db/lease"
	"example.com/muster/internal/db/memory"
	"example.com/muster/internal/db/store"
	"example.com/muster/internal/db/tree"
	"example.com/muster/internal/db/turns"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// DefaultSuffix is the root of a new store's tree, unless another is given.
const DefaultSuffix = "dc=muster,dc=internal"

// Config says what to open. Its fields are required unless they say otherwise.
type Config struct {
	Dir string
	// Suffix may be empty, for the one that the store remembers.
	Suffix string
	// Schema is optional, and adds to what the store remembers.
	Schema []schema.Definition
	// AdminDN may be empty, for cn=admin below the suffix.
	AdminDN   string
	Anonymous access.Anonymous
	// AnyCheckMethod is that of the access.Policy.
	AnyCheckMethod bool
	// Publishes has a replica show what Anonymous opens, even where its provider does not.
	Publishes bool
	// ServerID goes into CSNs.
	ServerID    int
	MaxDNLength int
	// These are optional: the most bytes of an entry, entries and bytes of an account, and bytes of memory.
	MaxEntrySize, MaxAccountEntries, MaxAccountBytes, MaxMemory int64
	// The log keeps the changes that are within all three bounds.
	HistoryAge                   time.Duration
	HistoryChanges, HistoryBytes int64
	Logger                       *slog.Logger
	// Audit is optional.
	Audit *audit.Stream
	// ExpiryGuard, if set, is the percentage of all leases above which those
	// that lapse together are kept for a while.
	ExpiryGuard float64
	// Providers, if any, are the URLs of the servers that ReplicaBases are a copy of.
	// ReplicaBases may be empty, for the suffix.
	Providers, ReplicaBases []string
	// ReplicaAdmins and ReplicaReplicators may each name an account or group that has those rights here.
	ReplicaAdmins, ReplicaReplicators string
	// ReplicaOverwrites lets the first refresh replace the store's own entries.
	ReplicaOverwrites bool
}

// Directory is an open store. Until Start returns, it refuses every request as
// unavailable.
type Directory struct {
	// These are set before Start publishes current, and then stay. What they point to guards itself.
	config    Config
	opened    time.Time
	schema    *schema.Schema
	layout    *tree.Layout
	admin     schema.DN
	rules     tree.Rules
	zone      string
	store     *store.Store // only the writer commits to it
	leases    *lease.Table
	guard     *lease.Guard
	passwords *password.Checker
	scans     *turns.Queue
	// largeReadings holds a place for each Reading that keeps much.
	largeReadings chan struct{}
	memory        *memory.Budget
	computed      computedTypes
	conferring    conferringTypes
	replica       Replicas // nil without a provider
	procedures    map[string]Procedure
	member        *member // nil outside a cluster

	// Anyone reads these. After Start only the writer replaces them.
	current  atomic.Pointer[Snapshot]
	policy   atomic.Pointer[access.Policy]
	marks    marks
	triggers []Trigger
	seed     atomic.Pointer[string] // a joining node gets the cluster's

	// These lead to the writer. A task is work for it that is no command.
	commands chan *command
	tasks    chan func()

	// Only the writer uses these.
	upkeep      upkeep
	lastArrival time.Time      // of the last command that it took
	long        *longCommand   // the one under way
	longWaiting []*longCommand // those that have yet to start

	subscribers subscribers
	gathering   gathering

	// stopping is closed when Close begins, and stopped once the goroutines in running have ended.
	stopping, stopped chan struct{}
	running           sync.WaitGroup
	close             func() error

	commits, commitTime, failedCommits, renewals, expiries atomic.Uint64
}

// Open locks the data directory and settles the schema and the suffix. It does
// not read the entries yet.
func Open(config Config) (*Directory, error) {
	st, err := store.Open(config.Dir)
	if err != nil {
		return nil, err
	}
	d := &Directory{
		config: config, store: st, leases: lease.NewTable(), passwords: password.NewChecker(),
		commands: make(chan *command, maxBatch), tasks: make(chan func()), procedures: map[string]Procedure{}, stopping: make(chan struct{}), stopped: make(chan struct{}),
	}
	d.subscribers = subscribers{directory: d, byBase: map[string]map[*Subscription]bool{}}
	d.policy.Store(&access.Policy{Anonymous: config.Anonymous, AnyCheckMethod: config.AnyCheckMethod, Suspended: &sync.Map{}})
	d.opened = time.Now()
	d.scans = turns.NewQueue(runtime.GOMAXPROCS(0))
	d.largeReadings = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
	d.AddTrigger(confinement)
	d.Define(purgeProcedure, purge)
	d.Define(overtakeProcedure, restampSuffix)
	d.Define(acceptProcedure, acceptRefresh)
	d.guard = lease.NewGuard(d.leases, config.ExpiryGuard)
	d.memory = memory.NewBudget(cmp.Or(config.MaxMemory, math.MaxInt64), d.storedMemory)
	d.close = sync.OnceValue(d.shutDown)
	if err := d.settle(); err != nil {
		return nil, errors.Join(err, st.Close())
	}
	return d, nil
}

func (d *Directory) settle() (err error) {
	saved := d.store.Settings()
	d.seed.Store(new(cmp.Or(saved.Seed, rand.Text()+rand.Text())))
	if d.schema, err = schema.Restore(saved.Schema, d.config.Schema...); err != nil {
		return err
	}
	d.conferring = conferringIn(d.schema)
	d.store.UseSchema(d.schema)
	suffix, err := d.schema.ParseDN(cmp.Or(saved.Suffix, d.config.Suffix, DefaultSuffix))
	if err != nil {
		return fmt.Errorf("--suffix: %w", err)
	}
	if suffix.IsRoot() {
		return errors.New("--suffix cannot be empty")
	}
	if given, _ := d.schema.ParseDN(d.config.Suffix); d.config.Suffix != "" && !given.Equal(suffix) {
		return fmt.Errorf("--suffix is %s, but the store in %s was made with %s", d.config.Suffix, d.config.Dir, suffix)
	}
	d.layout, d.computed = tree.NewLayout(d.schema, suffix), newComputedTypes(d.schema)
	if d.admin, err = d.schema.ParseDN(cmp.Or(d.config.AdminDN, "cn=admin,"+suffix.String())); err != nil {
		return fmt.Errorf("--admin-dn: %w", err)
	}
	if d.admin.IsRoot() {
		return errors.New("--admin-dn cannot be empty")
	}
	return d.settleReplica()
}

// Close finishes the batch in hand, refuses later writes and releases the
// store. It may be called more than once, and returns why the store has failed, if it has.
func (d *Directory) Close() error { return d.close() }

func (d *Directory) shutDown() error {
	close(d.stopping)
	d.running.Wait()
	close(d.stopped)
	return errors.Join(d.store.Close(), d.store.Err()) // closing writes too
}

// every yields once a period, until the directory closes.
func (d *Directory) every(period time.Duration) func(yield func() bool) {
	return func(yield func() bool) {
		for ticks := time.Tick(period); ; {
			select {
			case <-d.stopping:
				return
			case <-ticks:
			}
			if !yield() {
				return
			}
		}
	}
}

// Failed is closed when the disk has failed a write or a sync, unless it only refused a write for want
// of room. The directory then refuses every request. Opened again, it has every acknowledged write.
func (d *Directory) Failed() <-chan struct{} { return d.store.Failed() }

// IsNew reports, before Start, whether there is no store yet.
func (d *Directory) IsNew() bool { return d.store.IsNew() }

// Config returns what the directory was opened with.
func (d *Directory) Config() Config { return d.config }

// Rules returns those that the directory was started with.
func (d *Directory) Rules() tree.Rules { return d.rules }

// Schema returns the schema, which does not change while the directory is open.
func (d *Directory) Schema() *schema.Schema { return d.schema }

// Suffix returns the root of the tree.
func (d *Directory) Suffix() schema.DN { return d.layout.Suffix }

var (
	errLoading  = result.Errorf(result.Unavailable, "the server is still loading its data")
	errStopping = result.Errorf(result.Unavailable, "the server is shutting down")
	errFailing  = result.Errorf(result.Unavailable, "the server's disk failed during the write, which may or may not take effect")
	errFailed   = result.Errorf(result.Unavailable, "the server's disk has failed; nothing was changed")
)

// Scans returns the queue in which the long reads of every surface take turns.
func (d *Directory) Scans() *turns.Queue { return d.scans }

// Stats are the directory's gauges, and its counters since it was opened.
type Stats struct {
	Entries, Leases                            int
	Commits, FailedCommits, Renewals, Expiries uint64
	// CommitTime is what the commits took together, and StoreSize the bytes of the store's file.
	CommitTime time.Duration
	StoreSize  int64
	// ExpiryGuarded is set while the expiry guard keeps lapsed leases.
	ExpiryGuarded bool
}

// Stats returns the present figures.
func (d *Directory) Stats() Stats {
	stats := Stats{
		Leases: d.leases.Len(), Commits: d.commits.Load(), FailedCommits: d.failedCommits.Load(),
		Renewals: d.renewals.Load(), Expiries: d.expiries.Load(), ExpiryGuarded: d.guard.IsHolding() && d.member.leads(),
		CommitTime: time.Duration(d.commitTime.Load()),
	}
	if snapshot := d.Snapshot(); snapshot != nil {
		stats.Entries, stats.StoreSize = snapshot.tree.Len(), d.store.Size()
	}
	return stats
}

// ParseDN reads a name, unless it is longer than the limit.
func (d *Directory) ParseDN(text string) (schema.DN, error) {
	if err := d.checkDNLength(text); err != nil {
		return schema.DN{}, err
	}
	return d.schema.ParseDN(text)
}

func (d *Directory) checkDNLength(text string) error {
	if len(text) > d.config.MaxDNLength {
		return result.Errorf(result.AdminLimitExceeded, "the DN %.40q... is longer than the limit of %d bytes (--max-dn-length)",
			text, d.config.MaxDNLength)
	}
	return nil
}
