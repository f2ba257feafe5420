package ldapserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"example.com/muster/directory"
	"example.com/muster/internal/ldapwire"
	"example.com/muster/result"
)

// slapd does not treat a cookie as opaque. It keeps the CSNs of
// rid=NNN,sid=XXX,csn=CSN;CSN, and silently never saves any other form.
var (
	cookieReplica = regexp.MustCompile(`^rid=\d{1,4}\b`)
	cookieCSNs    = regexp.MustCompile(`\d{14}\.\d{6}Z#[0-9a-f]{6}#[0-9a-f]{3}#[0-9a-f]{6}`)
)

// provider is one content synchronization (RFC 4533).
type provider struct {
	*operation
	sync    *directory.Sync
	counted results
	replica string
}

func (op *operation) synchronize(control ldapwire.Control) error {
	persist, cookie, err := ldapwire.DecodeSyncRequest(control.Value)
	if err != nil {
		return err
	}
	request := op.Search
	_, isSpecial := op.conn.specialEntry(request.Base)
	if isSpecial || slices.ContainsFunc([]string{ldapwire.PagedResultsOID, ldapwire.SortOID, ldapwire.PersistentSearchOID, ldapwire.MatchedValuesOID}, op.has) {
		return result.Errorf(result.UnwillingToPerform, "only a plain search of the tree can be synchronized: not paged, sorted, persistent or with matched values")
	}
	query := directory.Query{Base: request.Base, Scope: request.Scope, Filter: request.Filter, Attributes: request.Attributes, TypesOnly: request.TypesOnly}
	if query.Assertion, err = op.assertion(); err != nil {
		return err
	}
	p := &provider{operation: op, replica: cmp.Or(cookieReplica.FindString(cookie), "rid=000")}
	if p.sync, err = op.conn.directory.Sync(op.who, query, cookieCSNs.FindAllString(cookie, -1)); err != nil {
		return err
	}
	ctx := op.ctx
	if request.TimeLimit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, op.started.Add(time.Duration(request.TimeLimit)*time.Second), errTimeLimit)
		defer cancel()
	}
	// The cookie comes only at the end, so a refresh that is cut off starts over.
	if _, err := p.sendRound(ctx, ""); err != nil {
		return err
	}
	if !persist {
		op.response.Controls = append(op.response.Controls, ldapwire.SyncDoneControl(p.cookie(), p.sync.IsWhole()))
		return nil
	}
	pending := ldapwire.AppendRefreshDone(op.buffer(), op.ID, p.cookie(), p.sync.IsWhole())
	*op.out = pending
	return p.persist(ctx)
}

func (p *provider) cookie() string {
	csn := p.sync.CSN()
	if csn == "" {
		return ""
	}
	return fmt.Sprintf("%s,sid=%s,csn=%s", p.replica, strings.Split(csn, "#")[2], csn)
}

func (p *provider) persist(ctx context.Context) error {
	for {
		if err := p.flush(); err != nil {
			return err
		}
		if err := p.sync.Advance(ctx); err != nil {
			return err
		}
		sent, err := p.sendRound(ctx, p.cookie())
		if err != nil {
			return err
		}
		if !sent { // else an idle consumer's cookie would fall out of the history
			pending := ldapwire.AppendNewCookie(p.buffer(), p.ID, p.cookie())
			*p.out = pending
		}
	}
}

// sendRound puts the cookie on the last entry, and reports whether there was one.
func (p *provider) sendRound(ctx context.Context, cookie string) (sent bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.conn.config.SnapshotTimeout, p.conn.errSnapshotExpired())
	defer cancel()
	item, err := p.sync.Next(ctx)
	for err == nil {
		current, own := item, ""
		if item, err = p.sync.Next(ctx); errors.Is(err, io.EOF) {
			own = cookie
		}
		state := ldapwire.SyncStateControl(current.Kind, uuid.MustParse(current.UUID), own)
		if err := p.sendResult(&p.counted, current.Entry, state); err != nil {
			return false, err
		}
		sent = true
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return sent, err
}
