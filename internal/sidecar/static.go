package sidecar

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/client"
	"example.com/muster/internal/policy"
)

// RegisterStatic adds an instance without a lease, or makes such an instance match.
func RegisterStatic(ctx context.Context, options client.Options, instance Instance) error {
	conn, err := client.Connect(ctx, options)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := ensureService(conn, instance.Service); err != nil {
		return advise(err)
	}
	dn, attributes := instance.dn(conn), instance.locatedBy(conn).attributes()
	attributes = append(attributes, attribute("musterIncarnation", policy.StaticIncarnation))
	err = add(conn, dn, append(attributes, attribute("objectClass", "musterInstance"))...)
	if hasCode(err, ldap.LDAPResultEntryAlreadyExists) {
		err = replace(conn, dn, "(&(objectClass=musterInstance)(!(objectClass=dynamicObject)))", attributes...)
	}
	if hasCode(err, ldap.LDAPResultAssertionFailed) {
		err = errors.New("the name is held by an entry that is no static instance")
	}
	if err != nil {
		return fmt.Errorf("cannot register %s: %w", instance.fullName(), advise(discreet(err, attributes)))
	}
	return nil
}
