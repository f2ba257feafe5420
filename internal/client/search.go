package client

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"
)

// AnyEntry is the filter that matches everything.
const AnyEntry = "(objectClass=*)"

// Read returns one entry.
func (c *Conn) Read(dn string, attributes ...string) (*ldap.Entry, error) {
	found, err := c.Search(&ldap.SearchRequest{BaseDN: dn, Filter: AnyEntry, Attributes: attributes})
	if err != nil {
		return nil, Explain(err)
	}
	if len(found.Entries) != 1 {
		return nil, fmt.Errorf("the server did not return the entry %q", dn)
	}
	return found.Entries[0], nil
}

// pageSize keeps memory bounded, and is within what slapd allows by default.
const pageSize = 500

// Each visits the entries that a search finds, a page at a time.
func (c *Conn) Each(ctx context.Context, request ldap.SearchRequest, visit func(*ldap.Entry) error) error {
	paging := ldap.NewControlPaging(pageSize)
	request.Controls = append(request.Controls, paging)
	for {
		page, err := c.Search(&request)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return Explain(err)
		}
		for _, entry := range page.Entries {
			if err := visit(entry); err != nil {
				return err
			}
		}
		next, _ := ldap.FindControl(page.Controls, ldap.ControlTypePaging).(*ldap.ControlPaging)
		if next == nil || len(next.Cookie) == 0 {
			return nil
		}
		paging.SetCookie(next.Cookie)
	}
}

// ServicesDN returns the name of the registry's root.
func (c *Conn) ServicesDN() string { return "ou=services," + c.Suffix }

// ServiceDN returns the name of a service such as hbase.alice.
func (c *Conn) ServiceDN(service string) string {
	labels := strings.Split(service, ".")
	for i, label := range labels {
		labels[i] = ldap.EscapeDN(label)
	}
	return "cn=" + strings.Join(labels, ",ou=") + "," + c.ServicesDN()
}

// Labels returns the names from an entry up to ou=services, which is left out.
func (c *Conn) Labels(dn string) ([]string, error) {
	parsed, err := ldap.ParseDN(dn)
	if err != nil {
		return nil, err
	}
	root, err := ldap.ParseDN(c.ServicesDN())
	if err != nil {
		return nil, err
	}
	var labels []string
	for _, rdn := range parsed.RDNs[:max(0, len(parsed.RDNs)-len(root.RDNs))] {
		labels = append(labels, strings.ToLower(rdn.Attributes[0].Value))
	}
	return slices.Clip(labels), nil
}
