package cluster

import (
	"context"
	"errors"
	"net"
	"net/rpc"
	"sync"
)

// clients holds one connection to each node, which any number of calls share.
type clients struct {
	link   *link
	mu     sync.Mutex // guards the fields below
	byPeer map[Peer]*client
}

// client is a connection for calls.
type client struct {
	// ctx ends when the connection is lost, and ending it closes the connection.
	ctx  context.Context
	drop context.CancelCauseFunc
	// rpc is set once dialled is closed.
	dialled chan struct{}
	rpc     *rpc.Client
}

// unsentError is the failure of a call that has not reached the callee.
type unsentError struct{ error }

var errSilent = errors.New("it does not answer")

// largeCall is the size from which a call would hold up the others, and so gets a connection of its own.
const largeCall = 1 << 20

// call waits for the answer until ctx ends. If that is by its deadline, the connection is taken for dead.
func (n *Node) call(ctx context.Context, peer Peer, call Call) (Answer, error) {
	call.Cluster = *n.id.Load()
	if peer.Name == n.config.Self.Name {
		return n.answer(call), nil
	}
	peer = n.locate(peer)
	cl := n.calls.shared(n.ctx, peer)
	if call.Write != nil && call.Write.Size() >= largeCall {
		cl = n.calls.dial(n.ctx, peer)
		defer cl.drop(nil)
	}
	select {
	case <-cl.dialled:
	case <-cl.ctx.Done():
		return Answer{}, unsentError{context.Cause(cl.ctx)}
	case <-ctx.Done():
		return Answer{}, unsentError{errSilent}
	}
	answer, done := new(Answer), make(chan error, 1)
	go func() { done <- cl.rpc.Call("Service.Call", call, answer) }() // even sending may block
	select {
	case err := <-done:
		if err != nil {
			cl.drop(err)
			return Answer{}, err
		}
		return *answer, nil
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			cl.drop(errSilent)
		}
		return Answer{}, errSilent
	}
}

func (c *clients) shared(ctx context.Context, peer Peer) *client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cl := c.byPeer[peer]; cl == nil || cl.ctx.Err() != nil {
		c.byPeer[peer] = c.dial(ctx, peer)
	}
	return c.byPeer[peer]
}

func (c *clients) dial(ctx context.Context, peer Peer) *client {
	cl := &client{dialled: make(chan struct{})}
	cl.ctx, cl.drop = context.WithCancelCause(ctx)
	go func() {
		conn, err := c.link.dial(cl.ctx, peer.Address, callProtocol(peer.Name))
		if err != nil {
			cl.drop(err)
			return
		}
		context.AfterFunc(cl.ctx, func() { _ = conn.Close() })
		cl.rpc = rpc.NewClient(droppingConn{gathering(conn), cl.drop})
		close(cl.dialled)
	}()
	return cl
}

// droppingConn ends its client as soon as the callee has gone, so that the next call is known to be unsent.
type droppingConn struct {
	net.Conn
	drop context.CancelCauseFunc
}

func (c droppingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		c.drop(err)
	}
	return n, err
}
