package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-ldap/ldap/v3"
)

func TestSearchNamesAndAttributes(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", example)
	conn := s.dialAdmin()
	comma := ldap.NewAddRequest(`cn=a\,b,`+configBase, nil)
	comma.Attribute("objectClass", []string{"organizationalRole"})
	check(t, conn.Add(comma))

	wantList(t, "another spelling of the suffix", foundNames(t, conn, "DC=Muster, dc=internal", anyEntry), foundNames(t, conn, suffix, anyEntry)...)
	for _, rdn := range []string{`cn=a\,b`, `cn=a\2Cb`, `CN = A\2cB `} {
		wantList(t, rdn, readEntry(t, conn, rdn+","+configBase).GetAttributeValues("cn"), "a,b")
	}
	for _, asked := range [][]string{{"MUSTERPORT"}, {"*", "musterPort"}, {"musterport", "musterPort"}} {
		var got []string
		for _, attribute := range readEntry(t, conn, "cn=web-1,"+webService, asked...).Attributes {
			if strings.EqualFold(attribute.Name, "musterPort") {
				got = append(append(got, attribute.Name), attribute.Values...)
			}
		}
		wantList(t, fmt.Sprint(asked), got, "musterPort", "8080")
	}

	_, err := conn.Search(subtree("cn=x,cn=y,"+webService, anyEntry))
	wantRefusal(t, err, ldap.LDAPResultNoSuchObject, "")
	s.anonymous("ldapsearch", "", "-b", "cn=x,cn=y,"+webService).want(32, "matchedDN: "+webService)
}

func TestSearchFilters(t *testing.T) {
	t.Parallel()
	conn := serve(t, "--load", example).dialAdmin()
	low := newInstance("low", 0)
	low.Attributes[len(low.Attributes)-1].Vals = []string{"80"}
	check(t, conn.Add(low))
	find := func(filter string) []string { return foundNames(t, conn, suffix, filter) }

	wantList(t, "no match", find("(cn=nothing)"))
	const serviceClass = "(objectClass=musterService)"
	for _, other := range []string{"(objectClass=groupOfNames)", "(musterPort<=100)"} {
		union := slices.Sorted(slices.Values(append(find(serviceClass), find(other)...)))
		if len(union) <= 4 {
			t.Fatalf("%s adds nothing to the four services: %q", other, union)
		}
		wantList(t, "OR", find("(|"+serviceClass+other+")"), union...)
		wantList(t, "OR, turned round", find("(|"+other+serviceClass+")"), union...)
	}
	wantList(t, "ports as numbers", find("(&(|(cn=low)(cn=web-1))(musterPort>=900))"), "cn=web-1,"+webService)
	wantList(t, "since 2024", find("(modifyTimestamp>=20240101000000Z)"), find(anyEntry)...)
	wantList(t, "until 2024", find("(modifyTimestamp<=20240101000000Z)"))
}

func TestSearchControlsAndSizeLimit(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", example)
	search := func(args ...string) outcome {
		return s.anonymous("ldapsearch", "", append([]string{"-b", webService}, args...)...)
	}
	search("-E", "1.2.3.4").want(0, "numEntries: 4")
	search("-E", "!1.2.3.4").want(12).without("dn: ")
	search("-MM").want(0, "numEntries: 4")
	search("-z", "3").want(4, "numEntries: 3")
	search("-z", "4").want(0, "numEntries: 4")
	search("-z", "3", "-E", "pr=2/noprompt").want(4, "numEntries: 3")
	search("-s", "one").want(0, "numEntries: 3")
	search("-A", "musterPort").want(0, "musterPort:\n").without("8080")
	s.admin("ldapdelete", "", "-MM", "cn=web-1,"+webService).want(0)
	s.admin("ldapdelete", "", "-e", "!1.2.3.4", "cn=web-2,"+webService).want(12)
	search().want(0, "numEntries: 3")
}

func TestEverythingServedIsInTheSchema(t *testing.T) {
	t.Parallel()
	conn := serve(t, "--load", example).dialAdmin()
	check(t, conn.Add(newInstance("leased", 60)))
	root := readEntry(t, conn, "", "*", "+")
	subschema := readEntry(t, conn, root.GetAttributeValue("subschemaSubentry"), "*", "+")
	attributes, classes := publishedDefinitions(subschema, "attributeTypes"), publishedDefinitions(subschema, "objectClasses")
	found, err := conn.Search(subtree(suffix, anyEntry, "*", "+"))
	check(t, err)
	for _, entry := range append(found.Entries, root, subschema) {
		for _, attribute := range entry.Attributes {
			if attributes[strings.ToLower(attribute.Name)] == nil {
				t.Errorf("%q has the undefined attribute %s", entry.DN, attribute.Name)
			}
		}
		for _, class := range entry.GetAttributeValues("objectClass") {
			if classes[strings.ToLower(class)] == nil {
				t.Errorf("%q has the undefined class %s", entry.DN, class)
			}
		}
	}
}

func TestPagingWithWritesInBetween(t *testing.T) {
	t.Parallel()
	const count, size = 2500, 100
	s := serve(t, "--load", writeFile(t, "many.ldif", manyRoles(count, 1)))
	conn, writer := s.dialAdmin(), s.dialAdmin()
	const filter = "(objectClass=organizationalRole)"
	want := foundNames(t, conn, configBase, filter)
	paging, request := ldap.NewControlPaging(size), subtree(configBase, filter, "1.1")
	request.Controls = []ldap.Control{paging}
	var got []string
	for page := range count / size {
		found, err := conn.Search(request)
		check(t, err)
		for _, entry := range found.Entries {
			got = append(got, entry.DN)
		}
		paging.SetCookie(ldap.FindControl(found.Controls, ldap.ControlTypePaging).(*ldap.ControlPaging).Cookie)
		if isLast := page == count/size-1; len(found.Entries) != size || isLast != (len(paging.Cookie) == 0) {
			t.Fatalf("page %d has %d entries and the cookie %q", page, len(found.Entries), paging.Cookie)
		}
		// One that was sent moves ahead of the reader, and one at the end goes.
		check(t, writer.ModifyDN(ldap.NewModifyDNRequest(found.Entries[0].DN, fmt.Sprint("cn=z", page), true, "")))
		check(t, writer.Del(ldap.NewDelRequest(want[count-1-page], nil)))
	}
	slices.Sort(got)
	wantList(t, "the pages", got, want...)
}

func TestConcurrentOperationsOnOneConnection(t *testing.T) {
	t.Parallel()
	conn := serve(t, "--load", example).dialAdmin()
	const count = 100
	var running sync.WaitGroup
	for i := range count {
		running.Go(func() {
			name := fmt.Sprint("i", i)
			if err := conn.Add(newInstance(name, 0)); err != nil {
				t.Error(err)
			}
			found, err := conn.Search(subtree(services, "(cn="+name+")"))
			if err != nil || len(found.Entries) != 1 || found.Entries[0].DN != batchInstance(name) {
				t.Errorf("the search for %s gave %v, %v", name, found, err)
			}
		})
	}
	running.Wait()
	if got := len(foundNames(t, conn, batchService, "(objectClass=musterInstance)")); got != count {
		t.Fatalf("%d instances, want %d", got, count)
	}
}
