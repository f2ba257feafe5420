// Package memory keeps a server within its memory limit, by refusing the writes
// that would not fit. It goes by the heap that the collector has found in use.
//
// A large write takes a [Reservation] for its estimated peak before it is queued. The writer only asks
// [Budget.Room], and never waits for a collection: a refused caller collects and tries again, in [Budget.Try].
package memory

import (
	"cmp"
	"errors"
	"io"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"example.com/muster/result"
)

// These are percentages of the limit. The rest is room for garbage, and for what the heap's figures leave out.
const (
	// dataShare is where growth ends.
	dataShare = 50
	// upkeepShare is where even small additions to existing entries end.
	upkeepShare = 55
	// workShare bounds the data together with the writes in progress.
	workShare = 70
	// leastWorkShare is left for writes however much data there is, so that it can be shrunk.
	leastWorkShare = 3
	// CollectorShare is what the collector should hold the process to.
	CollectorShare = 80
)

// ErrFull is in the refusals that a collection might lift.
var ErrFull = errors.New("the server's memory is full")

// Budget is the memory of one server.
type Budget struct {
	limit int64
	// stored estimates the memory of the data. When it falls there is garbage.
	stored func() int64
	// reserved is the work of all reservations, and running that of those which have started.
	reserved, running atomic.Int64
	refusals          atomic.Uint64
	// latest is the last collection that has been noticed.
	latest atomic.Pointer[collection]
	// hasGarbage is set when a large reservation ends.
	hasGarbage atomic.Bool

	// collecting guards what is known of the last collection that was asked for.
	collecting           sync.Mutex
	storedThen, usedThen int64
	collected, due       time.Time
}

// NewBudget takes the limit in bytes, and a function that estimates those of the data.
func NewBudget(limit int64, stored func() int64) *Budget {
	return &Budget{limit: limit, stored: stored}
}

// Limit returns the limit.
func (b *Budget) Limit() int64 { return b.limit }

// Reserved returns what is set aside for writes.
func (b *Budget) Reserved() int64 { return b.reserved.Load() }

// Refusals counts the requests that did not fit.
func (b *Budget) Refusals() uint64 { return b.refusals.Load() }

func (b *Budget) share(percent int64) int64 { return b.limit / 100 * percent }

var samples = sync.Pool{New: func() any {
	return &[...]metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
}}

// Used returns what the last collection found in use.
func Used() int64 {
	read, _ := samples.Get().(*[2]metrics.Sample)
	defer samples.Put(read)
	metrics.Read(read[:])
	return int64(read[0].Value.Uint64() + read[1].Value.Uint64())
}

// collection is what one found in use, and how much data there was then.
type collection struct{ used, stored int64 }

// usedNow adds the data that has come since the last collection.
func (b *Budget) usedNow() int64 {
	used, stored, latest := Used(), b.stored(), b.latest.Load()
	if latest == nil || latest.used != used {
		b.latest.Store(&collection{used, stored})
		return used
	}
	return used + max(stored-latest.stored, 0)
}

// Room returns by how much the data may grow, and by how much through small
// additions to existing entries. Either may be negative. It never waits.
func (b *Budget) Room() (growth, upkeep int64) {
	lasting := max(b.usedNow()-b.running.Load(), 0)
	return b.share(dataShare) - lasting, b.share(upkeepShare) - lasting
}

// Full is the refusal of growth for which there is no Room.
func (b *Budget) Full() error {
	return fullError{result.Errorf(result.AdminLimitExceeded,
		"the server's data may take %d%% of its memory limit of %s (--max-memory), and this write would pass that: delete entries, or give the server more memory",
		dataShare, size(b.limit))}
}

type fullError struct{ error }

func (e fullError) Unwrap() []error { return []error{e.error, ErrFull} }

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// Try runs attempt, and once more if it ends in ErrFull on a figure that may have included garbage.
func (b *Budget) Try(attempt func() error) error {
	began := time.Now()
	err := attempt()
	if errors.Is(err, ErrFull) && b.collect(began) {
		err = attempt()
	}
	if errors.Is(err, ErrFull) {
		b.refusals.Add(1)
	}
	return err
}

// collect reports whether there has been a collection since a time. While nothing
// changes, it spends a twentieth of the time on them, so that most refusals are quick.
func (b *Budget) collect(since time.Time) bool {
	b.collecting.Lock()
	defer b.collecting.Unlock()
	began, stored := time.Now(), b.stored()
	b.storedThen = max(b.storedThen, stored)
	hasGarbage := b.hasGarbage.Swap(false) || b.storedThen-stored > b.limit/4096
	if !hasGarbage && began.Before(b.due) && b.usedNow() <= b.usedThen+b.limit/256 {
		return b.collected.After(since)
	}
	// The store's pages wait in a sync.Pool, which outlasts one collection. Under a low limit even those of a checkpoint count.
	const lowLimit = 256 << 20
	if hasGarbage || b.limit < lowLimit {
		runtime.GC()
	}
	runtime.GC()
	b.storedThen, b.usedThen, b.collected = stored, Used(), time.Now()
	b.due = b.collected.Add(19 * b.collected.Sub(began))
	return true
}

// Cost is the memory that a write takes while it is made, and the part of it that stays.
type Cost struct{ Work, Kept int64 }

// Slight is the work that needs no reservation, and so is never refused one.
const Slight = 256 << 10

// Reservation is the memory set aside for one request or transaction. It is not safe for concurrent use.
type Reservation struct {
	budget *Budget
	cost   Cost
	// held is the work that the budget knows of.
	held    int64
	started bool
	counted map[uint64]bool
}

// Reserve returns an empty reservation, which must be released.
func (b *Budget) Reserve() Reservation { return Reservation{budget: b} }

// IsFirst reports whether it is asked about an entry for the first time.
func (r *Reservation) IsFirst(id uint64) bool {
	if r.counted == nil {
		r.counted = map[uint64]bool{}
	}
	seen := r.counted[id]
	r.counted[id] = true
	return !seen
}

// Add sets more aside. After a refusal nothing is set aside any more.
func (r *Reservation) Add(more Cost) error {
	r.cost = Cost{r.cost.Work + more.Work, r.cost.Kept + more.Kept}
	if r.cost.Work-r.held <= Slight {
		return nil
	}
	return r.hold()
}

// Start is called before the work begins, since the data may have grown while the reservation waited.
func (r *Reservation) Start() error {
	if r.held == 0 {
		return nil
	}
	if err := r.hold(); err != nil {
		return err
	}
	r.started = true
	r.budget.running.Add(r.held)
	return nil
}

func (r *Reservation) hold() error {
	b := r.budget
	err := b.Try(func() error {
		more := r.cost.Work - r.held
		err := r.check(b.reserved.Add(more))
		if err != nil {
			b.reserved.Add(-more)
		}
		return err
	})
	if err != nil {
		r.Release()
		return err
	}
	r.held = r.cost.Work
	return nil
}

// check takes the work of all reservations, with this one.
func (r *Reservation) check(reserved int64) error {
	b := r.budget
	growth, _ := b.Room()
	left := max(b.share(workShare)-b.usedNow(), b.share(leastWorkShare))
	switch alone := growth + b.share(workShare) - b.share(dataShare); {
	case r.cost.Kept > max(growth, 0):
		return b.Full()
	case reserved <= left:
		return nil
	case r.cost.Work <= alone && reserved > r.cost.Work:
		return fullError{result.Errorf(result.Busy, "other large writes hold the memory that is left of %s (--max-memory); try again", size(b.limit))}
	}
	return fullError{result.Errorf(result.AdminLimitExceeded,
		"the write needs more than the %s that are left for it of the memory limit of %s (--max-memory): %s", size(left), size(b.limit), Advice)}
}

// Advice says what to do about a write that is too large.
const Advice = "split it, raise the limit, or give a dump to a new store with muster serve --load"

// Release empties the reservation.
func (r *Reservation) Release() {
	b := r.budget
	if r.held > 0 {
		b.reserved.Add(-r.held)
	}
	if r.started {
		b.running.Add(-r.held)
	}
	if r.held > b.limit/64 {
		b.hasGarbage.Store(true)
	}
	*r = b.Reserve()
}

// Reading returns a reader that sets aside so much work for each byte that comes.
func (r *Reservation) Reading(in io.Reader, workPerByte int64) io.Reader {
	return reservingReader{in, r, workPerByte}
}

type reservingReader struct {
	in          io.Reader
	reservation *Reservation
	workPerByte int64
}

func (r reservingReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	return n, cmp.Or(r.reservation.Add(Cost{Work: int64(n) * r.workPerByte}), err)
}
