package ldapserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"example.com/muster/internal/db"
	"example.com/muster/internal/wire/ldapwire"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// operation is one request on its way to a response.
type operation struct {
	ldapwire.Message
	conn *connection
	// who is the identity that the connection had when the request was read.
	who     db.Identity
	started time.Time
	ctx     context.Context
	cancel  context.CancelCauseFunc // nil unless the operation runs beside others
	// released, if a cancel waits for it, is closed when the operation ends.
	released chan struct{}

	// results are those of a plain search. They may have been begun by finishesAtOnce.
	results  results
	response ldapwire.Response
	deed     deed
	// out gathers messages into few writes.
	out *[]byte
}

// flushSize is how much of a search's result is gathered before it is sent.
const flushSize = 32 << 10

var buffers = sync.Pool{New: func() any { return new(make([]byte, 0, 4096)) }}

var spareOperations = sync.Pool{New: func() any { return new(operation) }}

// recycle takes an operation that has ended, and that nobody else knows of.
func (op *operation) recycle() {
	*op = operation{}
	spareOperations.Put(op)
}

// growStack gives a new goroutine at once the stack that an update needs. Doubling it later means adjusting every frame.
//
//go:noinline
func growStack() {
	var frame [6 << 10]byte
	runtime.KeepAlive(&frame)
}

func (c *connection) newOperation() *operation {
	op, _ := spareOperations.Get().(*operation)
	op.conn, op.who, op.started, op.ctx = c, *c.who.Load(), time.Now(), c.ctx
	return op
}

// run reports false, and sends nothing, if handle returns errWouldWait.
func (op *operation) run(handle func(*operation) error) (finished bool) {
	defer func() {
		if cause := recover(); cause != nil {
			op.conn.config.Logger.Error("an LDAP operation panicked", "cause", cause, "stack", string(debug.Stack()))
			op.finish(fmt.Errorf("internal error: %v", cause))
			finished = true
		}
	}()
	err := handle(op)
	if finished = !errors.Is(err, errWouldWait); finished {
		op.finish(err)
	}
	return finished
}

func serve(op *operation) error {
	switch op.Kind {
	case ldapwire.Search:
		return op.search()
	case ldapwire.Compare:
		return op.compare()
	default:
		return serveExtended(op)
	}
}

func (op *operation) buffer() []byte {
	if op.out == nil {
		op.out, _ = buffers.Get().(*[]byte)
	}
	return *op.out
}

func (op *operation) isSearch() bool { return op.Kind == ldapwire.Search }

func (op *operation) sendEntry(entry schema.Entry, controls ...ldapwire.Control) error {
	if entry.BERSize() >= flushSize {
		return op.sendLarge(entry, controls)
	}
	return op.send(ldapwire.AppendEntry(op.buffer(), op.ID, entry, controls...))
}

// send takes the operation's buffer with more messages appended.
func (op *operation) send(pending []byte) error {
	*op.out = pending
	if len(pending) < flushSize {
		return nil
	}
	return op.flush()
}

// flush also gives up the buffer, which a waiting watcher has no use for.
func (op *operation) flush() error {
	if op.out == nil {
		return nil
	}
	defer op.dropBuffer()
	return op.conn.write(*op.out, nil)
}

func (op *operation) dropBuffer() {
	if cap(*op.out) <= 4*flushSize {
		*op.out = (*op.out)[:0]
		buffers.Put(op.out)
	}
	op.out = nil
}

// finish sends the response that err stands for; none if it was abandoned.
func (op *operation) finish(err error) {
	config := &op.conn.config
	op.response.Result = result.Of(err)
	op.audit(err)
	pending := ldapwire.AppendResponse(op.buffer(), op.ID, op.Kind, op.response)
	if errors.Is(err, errAbandoned) {
		op.conn.release(op)
	} else {
		config.Observe(op.Kind.String(), op.response.Result.Code, time.Since(op.started))
		_ = op.conn.write(pending, op) // a failure closes the connection
	}
	*op.out = pending
	op.dropBuffer()
	if config.Logger.Enabled(op.ctx, slog.LevelDebug) {
		// Not the message, which may quote a secret.
		config.Logger.Debug("ldap", "client", op.conn.client, "who", op.who.DN().String(), "operation", op.Kind.String(),
			"dn", op.target(), "result", int(op.response.Result.Code), "took", time.Since(op.started))
	}
}

func (op *operation) target() string {
	switch {
	case op.Bind != nil: // the name as typed may be a password
		return op.conn.who.Load().DN().String()
	case op.Search != nil:
		return op.Search.Base
	case op.Compare != nil:
		return op.Compare.DN
	case op.Update != nil && op.response.Result.Code != result.NamingViolation: // which may be a secret in an RDN
		return op.Update.DN
	}
	return ""
}
