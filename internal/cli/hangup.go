package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// onHangup calls prepare at each SIGHUP until ctx ends, and then has the channel
// ready. Signals that nobody has received yet count as one.
func onHangup(ctx context.Context, prepare func()) <-chan struct{} {
	signals, prepared := make(chan os.Signal, 1), make(chan struct{}, 1)
	signal.Notify(signals, syscall.SIGHUP)
	go func() {
		defer signal.Stop(signals)
		for {
			select {
			case <-signals:
				prepare()
			case <-ctx.Done():
				return
			}
			select {
			case prepared <- struct{}{}:
			default:
			}
		}
	}()
	return prepared
}
