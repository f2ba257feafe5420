package ldapserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"example.com/muster/directory"
	"example.com/muster/internal/ldapwire"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// operation is one request on its way to a response.
type operation struct {
	*ldapwire.Message
	conn *connection
	// who is the identity that the connection had when the request was read.
	who     directory.Identity
	started time.Time
	ctx     context.Context
	cancel  context.CancelCauseFunc // nil unless the operation runs beside others

	response ldapwire.Response
	// out gathers messages into few writes.
	out *[]byte
}

// flushSize is how much of a search's result is gathered before it is sent.
const flushSize = 32 << 10

var buffers = sync.Pool{New: func() any { return new(make([]byte, 0, 4096)) }}

func (c *connection) newOperation(message *ldapwire.Message) *operation {
	return &operation{Message: message, conn: c, who: c.who, started: time.Now(), ctx: c.ctx}
}

func (op *operation) run(handle func(*operation) error) {
	defer func() {
		if cause := recover(); cause != nil {
			op.conn.config.Logger.Error("an LDAP operation panicked", "cause", cause, "stack", string(debug.Stack()))
			op.finish(fmt.Errorf("internal error: %v", cause))
		}
	}()
	op.finish(handle(op))
}

func serve(op *operation) error {
	switch op.Kind {
	case ldapwire.Search:
		return op.search()
	case ldapwire.Compare:
		return op.compare()
	case ldapwire.Extended:
		return serveExtended(op)
	default:
		_, err := op.conn.directory.Apply(op.ctx, op.who, directory.Update{Operation: *op.Update})
		return err
	}
}

func (op *operation) buffer() []byte {
	if op.out == nil {
		op.out, _ = buffers.Get().(*[]byte)
	}
	return *op.out
}

func (op *operation) sendEntry(entry schema.Entry) error {
	pending := ldapwire.AppendEntry(op.buffer(), op.ID, entry)
	if *op.out = pending; len(pending) < flushSize {
		return nil
	}
	*op.out = pending[:0]
	return op.conn.write(pending, nil)
}

// finish sends the response that err stands for; none if it was abandoned.
func (op *operation) finish(err error) {
	config := &op.conn.config
	op.response.Result = result.Of(err)
	pending := ldapwire.AppendResponse(op.buffer(), op.ID, op.Kind, op.response)
	if errors.Is(err, errAbandoned) {
		op.conn.release(op)
	} else {
		if config.Observe != nil {
			config.Observe(op.Kind.String(), op.response.Result.Code, time.Since(op.started))
		}
		_ = op.conn.write(pending, op) // a failure closes the connection
	}
	if cap(pending) <= 4*flushSize {
		*op.out = pending[:0]
		buffers.Put(op.out)
	}
	op.out = nil
	if config.Logger.Enabled(op.ctx, slog.LevelDebug) {
		// The message may quote a value, which may be a secret.
		config.Logger.Debug("ldap", "client", op.conn.socket.RemoteAddr(), "who", op.who.DN(), "operation", op.Kind,
			"dn", op.target(), "result", int(op.response.Result.Code), "took", time.Since(op.started))
	}
}

func (op *operation) target() string {
	switch {
	case op.Bind != nil:
		return op.Bind.Name
	case op.Search != nil:
		return op.Search.Base
	case op.Compare != nil:
		return op.Compare.DN
	case op.Update != nil:
		return op.Update.DN
	}
	return ""
}

var updates = []ldapwire.Kind{ldapwire.Add, ldapwire.Delete, ldapwire.Modify, ldapwire.Rename}

// controls says which requests each supported control goes with; nil for all.
var controls = map[string][]ldapwire.Kind{
	// No entry is ever treated as a referral, so there is nothing to switch off.
	ldapwire.ManageDsaITOID:     nil,
	ldapwire.PagedResultsOID:    {ldapwire.Search},
	ldapwire.TransactionSpecOID: updates,
}

// checkControls follows RFC 4511 section 4.1.11.
func checkControls(message *ldapwire.Message) error {
	for i, control := range message.Controls {
		kinds, known := controls[control.OID]
		applies := known && (kinds == nil || slices.Contains(kinds, message.Kind))
		sameOID := func(other ldapwire.Control) bool { return other.OID == control.OID }
		switch {
		case !applies && control.Critical:
			return result.Errorf(result.UnavailableCriticalExtension, "the critical control %.80q is not supported with %s", control.OID, message.Kind)
		case applies && slices.ContainsFunc(message.Controls[:i], sameOID):
			return result.Errorf(result.ProtocolError, "the control %s appears twice", control.OID)
		}
	}
	return nil
}
