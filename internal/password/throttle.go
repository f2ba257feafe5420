package password

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/netip"
	"sync"
	"time"
)

const (
	// firstDelay is how long any failure takes. It is above the time of a hash,
	// so that it does not show whether the account exists.
	firstDelay = 100 * time.Millisecond
	maxDelay   = 5 * time.Second
	// freeFailures is how many failures get only firstDelay.
	freeFailures = 3
	forgetAfter  = time.Minute
	// maxHeld is how many failures of one client and account may be waiting.
	// Without it, a guesser would take silence for "wrong" and not wait.
	maxHeld = 256
	// maxRecords bounds the table, which then drops records at random.
	maxRecords = 50_000
)

// ErrThrottled refuses an attempt without looking at its password.
var ErrThrottled = errors.New("too many failed attempts for this account from this address; try again in a few seconds")

// Throttle slows repeated failures of one client address on one account. It
// does not delay the right password, so a guesser on the same host does not
// cost others their leases. Its zero value is ready for use.
type Throttle struct {
	mu      sync.Mutex
	records map[attempter]*record
}

type attempter struct {
	client  netip.Addr
	account [sha256.Size]byte
}

type record struct {
	failures, held int
	last           time.Time
}

// Attempt runs check, which reports whether the password was wrong, and returns
// late if it was.
func (t *Throttle) Attempt(ctx context.Context, client netip.Addr, account string, check func() (wrong bool)) error {
	who, started := attempter{client, sha256.Sum256([]byte(account))}, time.Now()
	t.mu.Lock()
	refused := t.records[who] != nil && t.records[who].held >= maxHeld
	t.mu.Unlock()
	if refused {
		return ErrThrottled
	}
	if !check() {
		return nil
	}
	r, delay := t.hold(who)
	select {
	case <-time.After(time.Until(started.Add(delay))):
	case <-ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	r.held--
	return nil
}

func (t *Throttle) hold(who attempter) (*record, time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.records == nil {
		t.records = map[attempter]*record{}
	}
	for victim := range t.records {
		if len(t.records) < maxRecords {
			break
		}
		delete(t.records, victim)
	}
	r := t.records[who]
	if r == nil || time.Since(r.last) > forgetAfter {
		r = &record{}
		t.records[who] = r
	}
	r.failures, r.held, r.last = r.failures+1, r.held+1, time.Now()
	return r, min(maxDelay, firstDelay<<min(max(r.failures-freeFailures, 0), 16))
}
