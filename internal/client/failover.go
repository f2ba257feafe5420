package client

import (
	"context"
	"errors"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/consensus"
)

// Use runs work on a bound connection. A node that has just lost its quorum may not
// know so yet; if it refuses the work for that reason, the work starts again at the next.
func Use(ctx context.Context, options Options, work func(*Conn) error) error {
	conn, err := Connect(ctx, options)
	if err != nil {
		return err
	}
	for tried := []string{}; ; {
		err := work(conn)
		_ = conn.Close() // all answers are in
		if !isRefusal(err, consensus.ErrNotLeader) && !IsLeaderUnknown(err) {
			return err
		}
		tried = append(tried, conn.location)
		next, unreachable := connect(ctx, options, tried)
		if unreachable != nil {
			return err
		}
		conn = next
	}
}

// IsLeaderUnknown reports whether a node would not name a service's leader, for want of a quorum.
func IsLeaderUnknown(err error) bool { return isRefusal(err, consensus.ErrLeaderUnknown) }

// isRefusal goes by the message, since a write that is in doubt has the same code.
func isRefusal(err, refusal error) bool {
	answer, answered := errors.AsType[*ldap.Error](err)
	return answered && answer.ResultCode == ldap.LDAPResultUnavailable && answer.Err.Error() == refusal.Error()
}
