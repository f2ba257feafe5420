package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"
)

const (
	anyEntry     = "(objectClass=*)"
	webService   = "cn=web," + services
	batchService = "cn=batch," + services
	configBase   = "ou=config," + suffix
)

// batchInstance names an instance of the example's idle service.
func batchInstance(name string) string { return "cn=" + name + "," + batchService }

// newInstance adds to the example's idle service, with a lease if ttl is above 0.
func newInstance(name string, ttl int) *ldap.AddRequest {
	request, classes := ldap.NewAddRequest(batchInstance(name), nil), []string{"musterInstance"}
	if ttl > 0 {
		classes = append(classes, "dynamicObject")
		request.Attribute("entryTtl", []string{strconv.Itoa(ttl)})
	}
	request.Attribute("objectClass", classes)
	request.Attribute("ipHostNumber", []string{"192.0.2.50"})
	request.Attribute("musterPort", []string{"7000"})
	return request
}

// roleLDIF is a plain entry under ou=config.
func roleLDIF(name string, lines ...string) string {
	return fmt.Sprintf("dn: cn=%s,%s\nobjectClass: organizationalRole\ncn: %[1]s\n%[3]s\n\n", name, configBase, strings.Join(lines, "\n"))
}

// manyRoles is the entries r0, r1 and so on, each with a description of about size bytes.
func manyRoles(count, size int) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(roleLDIF(fmt.Sprint("r", i), "description: "+strings.Repeat("x", size)))
	}
	return text.String()
}

func subtree(base, filter string, attributes ...string) *ldap.SearchRequest {
	return &ldap.SearchRequest{BaseDN: base, Scope: ldap.ScopeWholeSubtree, Filter: filter, Attributes: attributes}
}

// foundNames returns the sorted names of what a search finds.
func foundNames(t *testing.T, conn *ldap.Conn, base, filter string) []string {
	t.Helper()
	found, err := conn.Search(subtree(base, filter, "1.1"))
	check(t, err)
	var dns []string
	for _, entry := range found.Entries {
		dns = append(dns, entry.DN)
	}
	slices.Sort(dns)
	return dns
}

func readEntry(t *testing.T, conn *ldap.Conn, dn string, attributes ...string) *ldap.Entry {
	t.Helper()
	found, err := conn.Search(&ldap.SearchRequest{BaseDN: dn, Filter: anyEntry, Attributes: attributes})
	check(t, err)
	if len(found.Entries) != 1 {
		t.Fatalf("reading %q gave %d entries", dn, len(found.Entries))
	}
	return found.Entries[0]
}

func entryExists(t *testing.T, conn *ldap.Conn, dn string) bool {
	t.Helper()
	found, err := conn.Search(&ldap.SearchRequest{BaseDN: dn, Filter: anyEntry})
	if ldap.IsErrorWithCode(err, ldap.LDAPResultNoSuchObject) {
		return false
	}
	check(t, err)
	return len(found.Entries) == 1
}

// wantRefusal fails the test unless err has the result code and holds the text.
func wantRefusal(t *testing.T, err error, code uint16, text string) {
	t.Helper()
	if refusal, ok := errors.AsType[*ldap.Error](err); !ok || refusal.ResultCode != code || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want result %d with %q", err, code, text)
	}
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\ngot  %q\nwant %q", what, got, want)
	}
}
