package e2e

import (
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"
)

func accountLDIF(name, password string) string {
	return "dn: " + accountDN(name) + "\nobjectClass: musterAccount\nuserPassword: " + password + "\n\n"
}

func TestPasswordsTravelBetweenOpenLDAPAndMuster(t *testing.T) {
	t.Parallel()
	const password = "pä ss"
	s := serve(t)
	for scheme, module := range map[string]string{"SSHA": "pw-sha2", "SHA": "pw-sha2", "SSHA256": "pw-sha2", "SSHA512": "pw-sha2", "ARGON2": "argon2"} {
		hashed := run(t, "slappasswd", "-o", "module-path=/usr/lib/ldap", "-o", "module-load="+module, "-h", "{"+scheme+"}", "-s", password).want(0).stdout
		s.admin("ldapadd", accountLDIF(scheme, strings.TrimSpace(hashed))).want(0)
		s.anonymous("ldapwhoami", "", "-D", accountDN(scheme), "-w", password).want(0, accountDN(scheme))
		s.anonymous("ldapwhoami", "", "-D", accountDN(scheme), "-w", strings.TrimSpace(hashed)).want(49)
	}

	s.admin("ldapadd", accountLDIF("clear", password)).want(0)
	stored := readEntry(t, s.dialAdmin(), accountDN("clear"), "userPassword").GetAttributeValue("userPassword")
	if !strings.HasPrefix(stored, "{ARGON2}$argon2id$") {
		t.Fatalf("a clear password was stored as %q", stored)
	}
	peer := newSlapd(t, "moduleload argon2")
	finish(t, command(t, "slapadd", "-f", peer.config), s.muster("", "export", "--portable").want(0).stdout).want(0)
	run(t, "ldapwhoami", "-x", "-H", peer.start().url, "-D", accountDN("clear"), "-w", password).want(0, "uid=clear")
}

func TestAnEmptyPasswordNeverAuthenticates(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.admin("ldapadd", accountLDIF("blank", "")).want(19, "empty")
	s.admin("ldapadd", accountLDIF("blank", "{SHA}2jmj7l5rSw0yVb/vlWAYkK/YBwk=")).want(0) // the hash of nothing
	for _, name := range []string{accountDN("blank"), adminDN} {
		conn := s.dialAdmin()
		requireCode(t, name, conn.UnauthenticatedBind(name), ldap.LDAPResultUnwillingToPerform)
		requireCode(t, "a write after the failed bind", describe(conn, suffix, "x"), ldap.LDAPResultStrongAuthRequired)
	}
}

func TestSecretsStayOutOfTheLog(t *testing.T) {
	t.Parallel()
	s := serve(t, "--log-level", "debug")
	s.admin("ldapadd", accountLDIF("alice", "hush-1")).want(0)
	s.anonymous("ldapwhoami", "", "-D", accountDN("alice"), "-w", "hush-2").want(49)
	s.anonymous("ldapwhoami", "", "-D", "hush-3", "-w", "alice").want(34)
	s.anonymous("ldappasswd", "", "-D", accountDN("alice"), "-w", "hush-1", "-a", "hush-1", "-s", "hush-4").want(0)
	s.admin("ldapmodify", "dn: "+accountDN("alice")+"\nchangetype: modify\ndelete: userPassword\nuserPassword: hush-5\n").want(16)
	s.admin("ldapmodify", "dn: "+accountDN("alice")+"\nchangetype: modify\nadd: musterTsigKey\nmusterTsigKey: hush-6\n").want(19)
	s.admin("ldapsearch", "", "-b", suffix, "(userPassword=hush-7)").want(0)
	s.admin("ldapcompare", "", accountDN("alice"), "userPassword:hush-8").want(5)
	s.admin("ldapadd", "dn: userPassword=hush-9,"+suffix+"\nobjectClass: musterAccount\nuid: x\n").want(64)
	s.stop()
	log := s.log()
	if !strings.Contains(log, "a bind failed") || !strings.Contains(log, `"operation":"modify"`) {
		t.Errorf("the log lacks the operations:\n%s", log)
	}
	for _, secret := range []string{"hush", "ARGON2", readFile(t, s.passwordFile())} {
		if strings.Contains(log, secret) {
			t.Errorf("the log holds %q:\n%s", secret, log)
		}
	}
}
