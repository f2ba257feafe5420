package ldapserver

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/muster/internal/audit"
	"example.com/muster/internal/auth/kerberos"
	"example.com/muster/internal/db"
	"example.com/muster/internal/wire/accept"
	"example.com/muster/internal/wire/ldapwire"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// connection is one client. One goroutine reads its requests and answers the
// quick ones, and starts another for each operation that may take a while.
type connection struct {
	*Server
	// serving ends with the server, and ctx with the connection.
	serving, ctx context.Context
	client       netip.AddrPort
	seat         *accept.Seat

	// These change only while no operation runs beside the reading goroutine.
	socket net.Conn
	secure *tls.Conn // nil without TLS

	// Only the reading goroutine uses these.
	in          *bufio.Reader
	transaction *transaction
	download    *download
	kerberos    *kerberos.Exchange
	upgrading   bool // StartTLS was accepted
	running     sync.WaitGroup

	who atomic.Pointer[db.Identity]
	// passwordChanges counts those in progress, which must not end the connection that makes them.
	passwordChanges atomic.Int32

	writing sync.Mutex // guards writes to socket, and deadlineSet
	// deadlineSet is when the write deadline was last moved.
	deadlineSet time.Time

	mu       sync.Mutex // guards inFlight, and its operations' released
	inFlight map[int32]*operation
	pages    pageTable
}

var (
	errAbandoned = errors.New("the operation was abandoned")
	errStopping  = result.Errorf(result.Unavailable, "the server is shutting down")
)

func (s *Server) serveConnection(serving context.Context, socket net.Conn, seat *accept.Seat) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(serving))
	c := &connection{
		Server: s, serving: serving, seat: seat, socket: socket, in: bufio.NewReaderSize(socket, 2048), inFlight: map[int32]*operation{},
	}
	c.client, _ = netip.ParseAddrPort(socket.RemoteAddr().String())
	c.ctx = audit.WithOrigin(ctx, c.origin())
	c.who.Store(&db.Identity{})
	defer s.sessions.add(c, socket)()
	defer c.pages.clear()
	defer c.endDownload()
	defer c.dropTransaction()
	defer cancel(errAbandoned)
	if secure, ok := socket.(*tls.Conn); ok && c.handshake(secure) != nil {
		return
	}

	err := c.readRequests()
	if serving.Err() != nil {
		err = errStopping
		cancel(errStopping)
	}
	if refusal, ok := errors.AsType[*result.Error](err); ok {
		s.config.Logger.Debug("closing an LDAP connection", "client", c.client, "error", err)
		c.abandonWhere((*operation).isSearch)
		c.running.Wait()
		disconnect(c.socket, ldapwire.AppendDisconnection(nil, refusal))
		return
	}
	// The client is gone, but the writes that it sent still take effect.
	c.abandonWhere((*operation).isSearch)
	_ = c.socket.Close()
	c.running.Wait()
}

// readRequests returns a *result.Error if the client is to be told why the
// connection ends.
func (c *connection) readRequests() error {
	for c.serving.Err() == nil {
		if c.upgrading {
			if err := c.handshake(tls.Server(c.socket, c.config.TLS)); err != nil {
				return err
			}
		}
		content, err := c.readMessage()
		if err != nil {
			return err
		}
		op := c.newOperation()
		message := &op.Message
		err = message.Decode(content, c.config.Filter)
		_, isRefusal := errors.AsType[*result.Error](err)
		switch {
		case isRefusal && message.Kind.HasResponse():
			if message.Update != nil { // its controls were not read, so it may be the transaction's
				c.spoilTransaction(err)
			}
			op.finish(err)
		case err != nil:
			return result.Errorf(result.ProtocolError, "malformed request: %v", err)
		case message.Kind == ldapwire.Unbind:
			return nil
		case message.Kind == ldapwire.Abandon:
			c.abandon(message.AbandonID)
		default:
			c.dispatch(op, len(content))
		}
	}
	return nil
}

// dispatch runs here and now the operations that change the connection's
// state, which keeps them in order.
func (c *connection) dispatch(op *operation, size int) {
	c.seat.Begin()
	defer c.seat.End()
	deferred := op.Update != nil && op.has(ldapwire.TransactionSpecOID)
	if err := checkControls(&op.Message); err != nil {
		if deferred {
			c.spoilTransaction(err)
		}
		op.finish(err)
		return
	}
	switch {
	case op.Kind == ldapwire.Bind:
		op.run(c.bind)
	case deferred:
		op.finish(c.deferUpdate(op, size))
	case op.Kind == ldapwire.Extended && extensions[op.Extended.OID].ordered:
		op.run(serveExtended)
	case size <= shortRequest && c.isIdle() && op.finishesAtOnce():
		op.recycle()
	default:
		if err := c.admit(op); err != nil {
			op.finish(err)
			return
		}
		c.seat.Begin()
		c.running.Go(func() {
			defer c.seat.End()
			if op.Update == nil {
				op.run(serve)
				return
			}
			growStack()
			op.run((*operation).update)
			op.recycle()
		})
	}
}

// noteLease makes the connection one of the last to be closed, if an update has started or renewed a lease.
func (c *connection) noteLease(u db.Update) {
	if u.Kind == schema.Add || u.Kind == schema.Modify {
		if ttl, _ := c.directory.LeaseOf(u.DN); ttl > 0 {
			c.seat.HoldLease(time.Now().Add(ttl))
		}
	}
}

// isIdle reports whether no limit or message ID stands in a request's way.
func (c *connection) isIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.inFlight) == 0
}

func (c *connection) admit(op *operation) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inFlight[op.ID] != nil {
		return result.Errorf(result.ProtocolError, "the message ID %d is in use", op.ID)
	}
	if len(c.inFlight) >= c.config.MaxOperations {
		return result.Errorf(result.Busy, "the connection has reached its limit of %d operations in flight (--max-operations)", c.config.MaxOperations)
	}
	if op.Update == nil {
		op.ctx, op.cancel = context.WithCancelCause(c.ctx)
	} else {
		op.cancel = func(error) {} // nothing stops it
	}
	c.inFlight[op.ID] = op
	return nil
}

func (c *connection) release(op *operation) {
	if op.cancel != nil {
		c.mu.Lock()
		delete(c.inFlight, op.ID)
		if op.released != nil {
			close(op.released)
		}
		c.mu.Unlock()
		op.cancel(nil)
	}
}

// abandon stops a search. A write cannot be taken back (RFC 4511 section 4.11).
func (c *connection) abandon(id int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if op := c.inFlight[id]; op != nil && op.isSearch() {
		op.cancel(errAbandoned)
	}
}

func (c *connection) abandonWhere(doomed func(*operation) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, op := range c.inFlight {
		if doomed(op) {
			op.cancel(errAbandoned)
		}
	}
}

// write sends whole messages. If last is set, that operation leaves the
// connection first: a client may send its next request as soon as it has this.
func (c *connection) write(messages []byte, last *operation) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if last != nil {
		c.release(last)
	}
	return c.writeLocked(messages)
}

func (c *connection) writeLocked(messages []byte) error {
	// A large entry gets the timeout for each part, so that a slow link can take it.
	for part := range slices.Chunk(messages, 4*flushSize) {
		// Moving the deadline costs as much as a search, so it is set with some slack.
		if slack := c.config.IOTimeout / 16; time.Since(c.deadlineSet) > slack {
			c.deadlineSet = time.Now()
			_ = c.socket.SetWriteDeadline(c.deadlineSet.Add(c.config.IOTimeout + slack)) // Write reports a closed socket
		}
		if _, err := c.socket.Write(part); err != nil {
			_ = c.socket.Close() // the stream may end inside a message
			return errAbandoned
		}
	}
	return nil
}
