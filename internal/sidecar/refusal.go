package sidecar

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-ldap/ldap/v3"
)

var errSuperseded = errors.New("a newer registration has taken the name")

func hasCode(err error, codes ...uint16) bool { return ldap.IsErrorAnyOf(err, codes...) }

// isRefusal reports whether this is the server's considered answer. All else counts as an outage.
func isRefusal(err error) bool {
	refusal, answered := errors.AsType[*ldap.Error](err)
	if !answered {
		return errors.Is(err, errSuperseded)
	}
	switch refusal.ResultCode {
	case ldap.LDAPResultBusy, ldap.LDAPResultUnavailable, ldap.LDAPResultOther, ldap.LDAPResultTimeLimitExceeded,
		ldap.LDAPResultAdminLimitExceeded, ldap.LDAPResultReferral: // a replica, while its provider is away
		return false
	}
	return refusal.ResultCode < ldap.ErrorNetwork || refusal.ResultCode > ldap.ErrorEmptyPassword
}

// isDenial picks out the refusals that are about the account, and not about the instance.
func isDenial(err error) bool {
	return hasCode(err, ldap.LDAPResultInvalidCredentials, ldap.LDAPResultInsufficientAccessRights,
		ldap.LDAPResultStrongAuthRequired, ldap.LDAPResultNoSuchObject)
}

// isFull tells musterMaxInstances from the other rules that give result 19.
func isFull(err error) bool {
	refusal, answered := errors.AsType[*ldap.Error](err)
	return answered && refusal.ResultCode == ldap.LDAPResultConstraintViolation && strings.HasPrefix(refusal.Err.Error(), "musterMaxInstances:")
}

func advise(err error) error {
	if hasCode(err, ldap.LDAPResultStrongAuthRequired) {
		return fmt.Errorf("%w; give --bind-dn and --password-file, or --data", err)
	}
	return err
}
