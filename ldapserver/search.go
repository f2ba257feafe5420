package ldapserver

import (
	"context"
	"errors"
	"io"
	"time"

	"example.com/muster/directory"
	"example.com/muster/internal/ldapwire"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// results is a search in progress, which paging keeps between requests.
type results struct {
	next func(context.Context) (schema.Entry, error)
	// held is an entry that was read to learn whether there is another.
	held *schema.Entry
	sent int
	// expires is when the snapshot must be let go.
	expires time.Time
}

var errTimeLimit = result.Errorf(result.TimeLimitExceeded, "the search's time limit was reached")

func (s *Server) errSnapshotExpired() error {
	return result.Errorf(result.AdminLimitExceeded, "the search lasted longer than the limit of %s (--snapshot-timeout)", s.config.SnapshotTimeout)
}

func (op *operation) search() error {
	if control, paged := op.Control(ldapwire.PagedResultsOID); paged {
		return op.searchPage(control)
	}
	r, err := op.startSearch()
	if err == nil {
		_, err = op.sendResults(r, -1)
	}
	return err
}

func (op *operation) startSearch() (*results, error) {
	request := op.Search
	r := &results{expires: op.started.Add(op.conn.config.SnapshotTimeout)}
	if entry, isSpecial := op.conn.specialEntry(request.Base); isSpecial {
		return r, op.searchSpecial(r, entry)
	}
	cursor, err := op.conn.directory.Search(op.who, directory.Query{
		Base: request.Base, Scope: request.Scope, Filter: request.Filter,
		Attributes: request.Attributes, TypesOnly: request.TypesOnly,
	})
	if err != nil {
		return nil, err
	}
	r.next = cursor.Next
	return r, nil
}

// sendResults sends up to count entries, or all if it is negative, and reports
// whether there are more.
func (op *operation) sendResults(r *results, count int) (more bool, err error) {
	deadline, timedOut := r.expires, false
	if limit := op.started.Add(time.Duration(op.Search.TimeLimit) * time.Second); op.Search.TimeLimit > 0 && limit.Before(deadline) {
		deadline, timedOut = limit, true
	}
	ctx, cancel := context.WithDeadline(op.ctx, deadline)
	defer cancel()
	for ; err == nil; count-- {
		var entry schema.Entry
		if r.held != nil {
			entry, r.held = *r.held, nil
		} else if entry, err = r.next(ctx); err != nil {
			break
		}
		if op.Search.SizeLimit > 0 && r.sent >= op.Search.SizeLimit {
			return false, result.Errorf(result.SizeLimitExceeded, "more entries match than the search's size limit of %d", op.Search.SizeLimit)
		}
		if count == 0 {
			r.held = new(entry)
			return true, nil
		}
		r.sent++
		err = op.sendEntry(entry)
	}
	switch {
	case errors.Is(err, io.EOF):
		return false, nil
	case !errors.Is(err, context.DeadlineExceeded):
		return false, err
	case timedOut:
		return false, errTimeLimit
	}
	return false, op.conn.errSnapshotExpired()
}

func (op *operation) compare() error {
	var (
		request = op.Compare
		equal   bool
		err     error
	)
	if entry, isSpecial := op.conn.specialEntry(request.DN); isSpecial {
		equal, err = op.conn.directory.Schema().Compare(entry, request.Attribute, request.Value, nil)
	} else {
		equal, err = op.conn.directory.Compare(op.who, request.DN, request.Attribute, request.Value)
	}
	switch {
	case err != nil:
		return err
	case equal:
		return &result.Error{Code: result.CompareTrue}
	}
	return &result.Error{Code: result.CompareFalse}
}
