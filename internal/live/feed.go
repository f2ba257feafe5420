package live

import (
	"context"
	"fmt"
	"time"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/client"
)

const requestTimeout = time.Minute

// feed sends the entries of an interest, and then their changes, until it fails.
func (s *server) feed(ctx context.Context, wanted interest, lost func(error) error, send func(update) error) error {
	if !s.isMuster || s.at != "" {
		return s.poll(ctx, wanted, lost, send)
	}
	follower := client.Follower{
		Options: s.options, Base: func(*client.Conn) string { return s.suffix.String() },
		Subtrees: wanted.bases(), Filter: wanted.filter(), Attributes: wanted.attributes(), SkipsMissed: true, Lost: lost,
		Updated: func(conn *client.Conn, step client.Update) error {
			if suffix, err := s.schema.ParseDN(conn.Suffix); err != nil || !suffix.Equal(s.suffix) {
				return fmt.Errorf("the server's suffix is now %s", conn.Suffix)
			}
			changed := update{}
			for _, difference := range step.Differences {
				changed[difference.DN] = difference.After
			}
			return send(changed)
		},
	}
	return follower.Run(ctx)
}

func (s *server) fetch(ctx context.Context, conn *client.Conn, wanted interest, attributes ...string) (update, error) {
	entries := update{}
	for _, base := range wanted.bases() {
		request := ldap.SearchRequest{BaseDN: base, Scope: ldap.ScopeWholeSubtree, Filter: wanted.filter(), Attributes: attributes}
		if s.at != "" {
			request.Controls = client.At(s.at)
		}
		err := conn.Each(ctx, request, func(entry *ldap.Entry) error {
			entries[entry.DN] = client.Compact(entry)
			return nil
		})
		if ldap.IsErrorWithCode(err, ldap.LDAPResultNoSuchObject) {
			err = s.checkVisible(conn)
		}
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}
