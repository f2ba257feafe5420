package probe

import (
	"context"
	"time"
)

// limit is when a probe ends. It is cheaper than a context with a timeout,
// whose timer and link to the parent most probes never need.
type limit struct {
	ctx      context.Context
	deadline time.Time
}

func (l limit) context() (context.Context, context.CancelFunc) {
	return context.WithDeadline(l.ctx, l.deadline)
}
