package password

import (
	"context"
	"runtime"
	"slices"
)

// Checker does the expensive work on passwords, a little at a time, so that a
// flood of binds takes neither all the memory nor all the cores.
type Checker struct{ slots chan struct{} }

// NewChecker returns a Checker that uses up to half of the cores.
func NewChecker() *Checker {
	return &Checker{slots: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))}
}

func (c *Checker) inTurn(ctx context.Context, work func()) error {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
		work()
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Hash returns the value to store for a clear password.
func (c *Checker) Hash(ctx context.Context, password string) (hashed string, err error) {
	err = c.inTurn(ctx, func() { hashed = hashArgon2(password) })
	return hashed, err
}

// Verify reports whether password is that of one of the stored values.
func (c *Checker) Verify(ctx context.Context, stored []string, password string) (ok bool, err error) {
	err = c.inTurn(ctx, func() {
		ok = password != "" && slices.ContainsFunc(stored, func(value string) bool { return matches(value, password) })
	})
	return ok, err
}
