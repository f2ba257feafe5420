// Package syncrepl keeps a directory's replica in step with a provider, as a
// refreshAndPersist consumer (RFC 4533). docs/replica.md describes it.
package syncrepl

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"example.com/muster/directory"
	"example.com/muster/schema"
)

// Config says where the provider is. The bind and TLS are optional.
type Config struct {
	URL                      string
	BindDN, PasswordFile     string
	StartTLS, AllowCleartext bool
	// CAFile takes the place of the system's authorities.
	CAFile          string
	CompareInterval time.Duration
	MaxMessage      int
	Logger          *slog.Logger
}

// State is what a consumer is doing.
type State string

// The states, in the order in which a connection passes through them.
const (
	Connecting State = "connecting"
	Refreshing State = "refreshing"
	Following  State = "following"
)

// Stats are a consumer's gauges, and its counters since it was made.
type Stats struct {
	State State
	// Lag is the time since the replica was last known to be up to date, or
	// else since the start.
	Lag                            time.Duration
	Invalid                        int
	Failures, Comparisons, Skipped uint64
}

// Consumer follows one provider.
type Consumer struct {
	provider *provider
	replica  *directory.Replica
	schema   *schema.Schema
	suffix   schema.DN

	mu       sync.Mutex
	stats    Stats
	upToDate time.Time
}

// New checks the configuration. The directory must have a Replica.
func New(dir *directory.Directory, config Config) (*Consumer, error) {
	p, err := newProvider(config)
	if err != nil {
		return nil, err
	}
	dir.Replica().Bind = p.tryBind
	return &Consumer{provider: p, replica: dir.Replica(), schema: dir.Schema(), suffix: dir.Suffix(), stats: Stats{State: Connecting}, upToDate: time.Now()}, nil
}

// Stats returns the present figures.
func (c *Consumer) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Lag, stats.Invalid = time.Since(c.upToDate), c.replica.Invalid()
	return stats
}

func (c *Consumer) record(change func(*Stats)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.stats)
}

func (c *Consumer) noteUpToDate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.State, c.upToDate = Following, time.Now()
}

// The time from one attempt's start to the next doubles between these bounds.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 4 * time.Second
)

// errCompare ends a stream so that the next begins with a full comparison.
var errCompare = errors.New("all entries need comparing")

// Run replicates until ctx ends. The directory must have started.
func (c *Consumer) Run(ctx context.Context) {
	logger := c.provider.Logger.With("provider", c.provider.URL)
	// A new --schema or --zone may have mended the invalid entries.
	compare, retry, lastFailure := c.replica.Invalid() > 0, firstRetry, ""
	for {
		began := time.Now()
		s := &stream{Consumer: c, logger: logger}
		err := s.run(ctx, compare)
		if ctx.Err() != nil {
			return
		}
		if s.refreshed {
			compare, retry, lastFailure = false, firstRetry, ""
		}
		c.record(func(stats *Stats) { stats.State = Connecting })
		if errors.Is(err, errCompare) || errors.Is(err, directory.ErrDiverged) {
			compare = true
			logger.Info("comparing all entries with the provider's", "reason", err)
		} else {
			c.record(func(stats *Stats) { stats.Failures++ })
			if err.Error() != lastFailure {
				lastFailure = err.Error()
				logger.Warn("replication failed, and is tried again", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(began.Add(retry))):
			retry = min(2*retry, lastRetry)
		}
	}
}
