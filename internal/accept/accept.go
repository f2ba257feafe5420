// Package accept runs the connections of stream listeners, up to a limit.
package accept

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// Pool counts the connections of one protocol, over any number of listeners.
type Pool struct {
	Limit  int
	Logger *slog.Logger
	// Handle serves a connection until it fails. Refuse, which may be nil,
	// takes leave of one that is past the limit. Neither need close it.
	Handle func(context.Context, net.Conn)
	Refuse func(net.Conn)

	open atomic.Int64
}

// Open returns the number of connections.
func (p *Pool) Open() int { return int(p.open.Load()) }

// Serve accepts until ctx ends. It then closes the listener and its
// connections, and waits for their handlers.
func (p *Pool) Serve(ctx context.Context, listener net.Listener) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of file descriptors, most likely
			p.Logger.Warn("cannot accept a connection", "listener", listener.Addr().String(), "error", err)
			time.Sleep(250 * time.Millisecond)
		default:
			admitted := p.open.Add(1) <= int64(p.Limit)
			handlers.Go(func() { p.run(ctx, conn, admitted) })
		}
	}
}

// stopGrace is how long a connection has to send the replies that it owes.
const stopGrace = time.Second

func (p *Pool) run(ctx context.Context, conn net.Conn, admitted bool) {
	defer conn.Close()
	defer p.open.Add(-1)
	defer func() {
		if cause := recover(); cause != nil {
			p.Logger.Error("a connection panicked", "client", conn.RemoteAddr().String(), "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	defer context.AfterFunc(ctx, func() {
		_ = conn.SetReadDeadline(time.Now())
		time.AfterFunc(stopGrace, func() { _ = conn.Close() })
	})()
	if admitted {
		p.Handle(ctx, conn)
	} else if p.Refuse != nil {
		p.Refuse(conn)
	}
}
