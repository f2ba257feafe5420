package live

import (
	"context"
	"time"

	"github.com/go-ldap/ldap/v3"
	"github.com/tidwall/btree"

	"example.com/muster/schema"
)

// subscription keeps a copy of the entries of an interest. The copy changes
// only inside its methods, a whole revision at a time.
type subscription struct {
	server *server
	// lost decides whether to sit out an outage. found, if set, hears of each contact.
	lost  func(error) error
	found func()

	interest interest
	entries  btree.Map[string, schema.Entry]
	updates  chan update
	ended    chan error
	cancel   context.CancelFunc
}

// update holds by DN the entries that have changed, with nil for those that have gone.
type update map[string]*ldap.Entry

func (s *subscription) stop() {
	if s.cancel != nil {
		s.cancel()
		<-s.ended
	}
}

// widen starts again with an interest that covers the reads, and waits for its first state.
func (s *subscription) widen(ctx context.Context, reads []read) error {
	s.stop()
	s.interest = s.interest.with(reads)
	s.entries.Clear()
	feeding, cancel := context.WithCancel(ctx)
	wanted, updates, ended := s.interest, make(chan update), make(chan error, 1)
	s.updates, s.ended, s.cancel = updates, ended, cancel
	go func() {
		defer close(ended)
		ended <- s.server.feed(feeding, wanted, s.lost, func(u update) error {
			if s.found != nil {
				s.found()
			}
			select {
			case updates <- u:
				return nil
			case <-feeding.Done():
				return context.Cause(feeding)
			}
		})
	}()
	select {
	case u := <-updates:
		s.apply(u, func(schema.Entry) bool { return false })
		return nil
	case err := <-ended:
		return err
	}
}

// apply reports whether an entry that changed was of concern, before or after.
func (s *subscription) apply(u update, concerns func(schema.Entry) bool) (concerned bool) {
	var arrived []schema.Entry
	for name, received := range u { // departures first, since a name may come back in another case
		dn, err := s.server.schema.ParseDN(name)
		if err != nil {
			continue // nothing that the schema knows can ask for it
		}
		before, existed := s.entries.Delete(dn.Key())
		if concerned = concerned || existed && concerns(before); received != nil {
			arrived = append(arrived, s.server.entryOf(dn, received))
		}
	}
	for _, entry := range arrived {
		s.entries.Set(entry.DN.Key(), entry)
		concerned = concerned || concerns(entry)
	}
	return concerned
}

// await returns after a change to what r has read, once the burst that it belongs to is
// over; or when it is asked to.
func (s *subscription) await(ctx context.Context, r *reading, quiet, maxDelay time.Duration, again <-chan struct{}) error {
	var silence, deadline <-chan time.Time
	for {
		select {
		case u := <-s.updates:
			if s.apply(u, r.saw) {
				if silence = time.After(quiet); deadline == nil {
					deadline = time.After(maxDelay)
				}
			}
		case <-silence:
			return nil
		case <-again:
			return nil
		case <-deadline:
			return nil
		case err := <-s.ended:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
