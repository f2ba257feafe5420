package e2e

import "testing"

func TestDisableEnableDeregister(t *testing.T) {
	t.Parallel()
	document := func(dn string) string { return "dn: cn=site," + dn + "\nobjectClass: musterConfig\n\n" }
	s := serveEntries(t, registryLDIF("web"), registryLDIF("A/web"), document(registryDN("A/web")), document(registryDN("web")))
	conn := s.dialAdmin()
	reason := func(name string) string {
		return readEntry(t, conn, registryDN(name), "musterReason").GetAttributeValue("musterReason")
	}
	s.muster("", "disable", "WEB", "A").want(0, "a of web is disabled").without("not registered")
	s.muster("", "disable", "web", "a").want(0)
	diffEqual(t, "the reason", reason("a/web"), "disabled")
	s.muster("", "disable", "web", "b").want(0, "b is not registered just now")
	s.addEntries(registryLDIF("b/web"))
	diffEqual(t, "the later arrival's reason", reason("b/web"), "disabled")
	for range 2 {
		s.muster("", "enable", "web", "A").want(0, "a of web is enabled")
	}
	diffEqual(t, "the reasons", reason("a/web")+"/"+reason("b/web"), "/disabled")
	s.muster("", "enable", "web", "typo").want(0, "typo is not registered just now")

	s.muster("", "disable", "absent", "a").want(1, "cannot find the service absent")
	s.muster("", "disable", "web", "a,cn=b").want(2, "not the name of an instance")
	run(t, "muster", "deregister", "web", "a", "--server", s.url()).want(1, "LDAP 8")
	s.muster("", "deregister", "web", "site").want(1, "web has no instance site")
	s.muster("", "deregister", "web", "a").want(0, "a of web is deregistered")
	s.muster("", "deregister", "web", "a").want(1, "web has no instance a")
	wantList(t, "what is left", foundNames(t, conn, registryDN("web"), anyEntry), registryDN("b/web"), registryDN("site/web"), registryDN("web"))
}
