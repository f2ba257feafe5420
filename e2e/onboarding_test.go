package e2e

import (
	"strings"
	"testing"
)

func TestOnboardingWithoutLDIF(t *testing.T) {
	t.Parallel()
	s := serve(t)
	alicePassword := writeFile(t, "alice", s.muster("", "account", "add", "alice").want(0, "added uid=alice").stdout)
	s.anonymous("ldapwhoami", "", "-D", accountDN("alice"), "-y", alicePassword).want(0, "dn:"+accountDN("alice"))
	s.muster("", "account", "add", "alice").want(1, "exists already")
	s.muster("", "account", "add", "agent", "--new-password-file", writeFile(t, "agent", "{SSHA}agent\r\n")).want(0).without("{SSHA}")
	s.anonymous("ldapwhoami", "", "-D", accountDN("agent"), "-w", "{SSHA}agent").want(0)
	s.muster("", "account", "passwd", "agent", "--new-password-file", writeFile(t, "agent", "agent\n")).want(0)

	s.muster("", "group", "add", "hosts", "agent").want(0)
	s.muster("", "group", "add", "hosts", "agent").want(0)
	s.muster("", "group", "add", "hosts", "nobody").want(1, "cannot find nobody")
	s.muster("", "namespace", "add", "alice", "--owner", "alice").want(0)
	s.muster("", "namespace", "add", "not_a_label").want(1, "DNS label")

	asAlice := []string{"--bind-dn", "alice", "--password-file", alicePassword}
	s.muster("", append([]string{"namespace", "add", "eu.alice"}, asAlice...)...).want(0)
	s.muster("", append([]string{"namespace", "add", "bob"}, asAlice...)...).want(1, "LDAP 50")
	s.muster("", append([]string{"grant", "registrar", "hosts", "eu.alice"}, asAlice...)...).want(0)
	s.muster("", append([]string{"grant", "owner", "alice", "ou=services"}, asAlice...)...).want(1, "LDAP 50")
	s.muster("", append([]string{"group", "add", "admins", "alice"}, asAlice...)...).want(1, "LDAP 50")
	s.muster("", append([]string{"account", "passwd", "agent"}, asAlice...)...).want(1, "LDAP 32") // she may not see the account
	s.muster("", "grant", "reader", "alice", "ou=accounts").want(0)
	s.muster("", append([]string{"account", "passwd", "agent"}, asAlice...)...).want(1, "LDAP 50")

	service := func(name string) string {
		return "dn: cn=" + name + ",ou=eu,ou=alice," + services + "\nobjectClass: musterService\n"
	}
	s.as("agent", "ldapadd", service("web")).want(0)
	s.muster("", "group", "remove", "hosts", "agent").want(0) // its last member
	s.as("agent", "ldapadd", service("db")).want(50)
	s.muster("", "group", "remove", "hosts", "agent").want(1, "agent is not a member")
	s.muster("", "group", "add", "hosts", "agent").want(0)
	s.admin("ldapsearch", "", "-LLL", "-b", "cn=hosts,ou=groups,"+suffix, "member").want(0, "member: uid=agent").without("member: cn=hosts")
	s.muster("", "revoke", "registrar", "hosts", "web.eu.alice").want(1, "not a musterRegistrar")
	s.muster("", "revoke", "registrar", "hosts", "eu.alice").want(0)
	s.as("agent", "ldapadd", service("db")).want(50)

	changed := s.muster("", append([]string{"account", "passwd", "alice"}, asAlice...)...).want(0).stdout
	s.anonymous("ldapwhoami", "", "-D", accountDN("alice"), "-w", changed).want(0)
	s.anonymous("ldapwhoami", "", "-D", accountDN("alice"), "-y", alicePassword).want(49)
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	s := serve(t)
	const odd = `a,ou=b+c\"<é>`
	s.muster("", "account", "add", odd, "--no-password").want(0)
	s.muster("", "group", "add", odd, odd).want(0)
	s.admin("ldapadd", "dn: ou=plain,"+services+"\nobjectClass: organizationalUnit\n").want(0)
	s.muster("", "group", "add", "both", "ou=plain,ou=services").want(0)
	s.muster("", "account", "add", "both", "--no-password").want(0)
	s.muster("", "grant", "owner", "both", "plain").want(1, "could be uid=both", "or cn=both")
	s.muster("", "grant", "owner", "cn=both,ou=groups", "plain").want(0) // adds the class musterAccess
	s.muster("", "grant", "keeper", "both", "plain").want(2)
	found := s.admin("ldapsearch", "", "-LLL", "-b", "ou=accounts,"+suffix, "-s", "one", `(uid=a,ou=b+c\5c"<é>)`, "1.1").want(0)
	if strings.Count(found.stdout, "dn:") != 1 {
		t.Errorf("the account is not directly below ou=accounts:\n%s", found.stdout)
	}
}

func TestCommandsSpeakTLS(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	s := serveTLS(t, ca, ca.issue(t, "server"), "--load", rolesFile)
	alice, stranger := ca.issue(t, "alice"), ca.issue(t, "stranger")
	for name, url := range map[string]string{"ldaps": "ldaps://" + s.LDAPS, "starttls": s.url()} {
		client := func(args ...string) outcome {
			return run(t, "muster", append(args, "--server", url, "--data", s.data)...)
		}
		as := func(who *credential, args ...string) outcome {
			return client(append(args, "--tls-ca", ca.certFile, "--tls-cert", who.certFile, "--tls-key", who.keyFile)...)
		}
		client("ls", "--tls-ca", ca.certFile).want(0, "keys.vault")
		client("ls", "--tls-ca", newAuthority(t).certFile).want(1, "certificate")
		client("ls", "--starttls").want(1, "certificate")
		as(alice, "namespace", "add", name+".alice").want(0)
		as(alice, "namespace", "add", name+".bob").want(1, "uid=alice", "LDAP 50") // not the admin, though --data is given
		as(stranger, "ls").want(1, "stranger")
	}
	s.muster("", "ls", "--tls-cert", alice.certFile).want(1, "--tls-key")
	serve(t).muster("", "ls", "--starttls").want(1, "TLS is off")
}
