package e2e

import (
	"testing"

	"example.com/muster/internal/testkit"
)

func TestAReplicaBelowAClosedNamespaceIsClosed(t *testing.T) {
	t.Parallel()
	provider := serve(t, "--load", rolesFile)
	const keys = "cn=keys," + vault
	s := consumerServe(t, []string{"--replicate-from", provider.url(), "--replicate-base", keys,
		"--replicate-bind-dn", accountDN("mirror"), "--replicate-password-file", writeFile(t, "password", "mirror")})
	s.admin("ldapsearch", "", "-b", keys).want(0, "192.0.2.3")
	s.anonymous("ldapsearch", "", "-b", suffix).want(0).without("vault")
	s.consumerAwaitName("k1.keys.vault", false)
	provider.admin("ldapmodify", leakModify(keys, "musterRequires", "inner.vault advisory")).want(0)
	provider.muster("", "open", "vault").want(0)
	s.consumerAwaitName("k1.keys.vault", true)
	s.anonymous("ldapsearch", "", "-b", keys).want(0, "hidden.invalid advisory").without("inner")
	provider.muster("", "close", "vault").want(0)
	s.consumerAwaitName("k1.keys.vault", false)
}

func TestAReplicaOfAMusterWithoutAnonymousReadersHasNone(t *testing.T) {
	t.Parallel()
	provider := serve(t, "--load", rolesFile, "--anonymous", "none")
	flags := []string{"--replicate-from", provider.url(), "--replicate-bind-dn", accountDN("mirror"), "--replicate-password-file", writeFile(t, "password", "mirror")}
	consumerServe(t, flags).anonymous("ldapsearch", "", "-b", services).want(32)
	consumerServe(t, append(flags, "--anonymous", "services")).anonymous("ldapsearch", "", "-b", services).want(0)
}

func TestAReplicaShowsWhatSlapdShows(t *testing.T) {
	t.Parallel()
	const secret = "ou=secret," + services
	p := consumerStartSlapd(t, `access to dn.subtree="`+secret+`" by * none
access to filter=(musterTag=hidden) by * none
access to attrs=musterMeta val.regex="^a=" by * none
access to dn.subtree="`+services+`" by * read
access to * by * none
`)
	p.change("dn: " + secret + "\nobjectClass: organizationalUnit\n\ndn: cn=db," + secret + "\nobjectClass: musterService\n\n" +
		consumerInstance("d1", "cn=db,"+secret) + consumerInstance("shown", consumerWeb, "musterMeta: a=WORD", "musterMeta: v=1") + consumerInstance("unseen", consumerWeb, "musterTag: hidden"))
	p.change("dn: cn=client," + consumerWeb + "\nobjectClass: musterConfig\n\ndn: cn=keys," + secret + "\nobjectClass: musterConfig\n\n")
	flags := consumerFlags(t, p.url)
	s := consumerServe(t, flags)
	s.anonymous("ldapsearch", "", "-b", "cn=client,"+consumerWeb).want(0)
	wantHidden := func(words ...string) {
		t.Helper()
		s.anonymous("ldapsearch", "", "-b", services).want(0).without(words...)
		s.anonymous("ldapsearch", "", "-b", services, "(musterMeta=*)").want(0).without("numEntries")
		s.dig("shown.web.muster.internal", "TXT").want(0).without("WORD")
	}
	wantHidden("secret", "unseen", "WORD", "musterWithheld")
	s.admin("ldapsearch", "", "-b", services).want(0, "unseen", "WORD", "cn=d1")
	for name, exists := range map[string]bool{"shown.web": true, "unseen.web": false, "d1.db.secret": false, "db.secret": false, "secret": false} {
		s.consumerAwaitName(name, exists)
	}

	// Its instances move unannounced, to where other rules hold.
	p.change(consumerMove("cn=db,"+secret, "cn=db", services))
	s.consumerAwaitName("d1.db", true)
	p.change(consumerMove("cn=db,"+services, "cn=db", secret))
	s.consumerAwaitName("d1.db", false)
	wantHidden("secret", "d1")

	// A new rule changes no entry.
	p.kill()
	p.configure("musterTag=hidden", "cn=shown")
	p.launch()
	s.consumerAwaitName("unseen.web", true)
	s.consumerAwaitName("shown.web", false)
	s.consumerWantMetric("replica_comparisons_total", 1)

	s.stop()
	s = serveData(t, s.data, append(flags, "--anonymous", "services")...)
	s.consumerAwaitName("d1.db.secret", true)
	s.anonymous("ldapsearch", "", "-b", services).want(0, "cn=client").without("cn=keys")
	s.stop()
	p.kill()
	s = serveData(t, s.data, flags...)
	s.consumerAwaitState("connecting")
	s.anonymous("ldapsearch", "", "-b", services).want(52)
	p.launch()
	s.consumerAwaitState("following")
	wantHidden("secret", "shown")

	s.stop()
	s = serveData(t, s.data)
	wantHidden("secret", "shown")
	s.muster("", "open", "secret").want(0)
	s.consumerAwaitName("d1.db.secret", true)
}

const companyPeople = "dn: ou=groups," + suffix + "\nobjectClass: organizationalUnit\n\n" +
	"dn: cn=admins,ou=groups," + suffix + "\nobjectClass: groupOfNames\nmember: cn=pat," + consumerOutside + "\n\n" +
	"dn: cn=replicators,ou=groups," + suffix + "\nobjectClass: groupOfNames\nmember: cn=pat," + consumerOutside + "\n\n" +
	"dn: cn=pat," + consumerOutside + "\nobjectClass: person\nsn: pat\nuserPassword: {SHA}f/4bpA8lhLlpkd7ESsRP5+jWvGg=\n\n"

func (s *server) asPat(tool string, args ...string) outcome {
	s.t.Helper()
	return s.anonymous(tool, "", append([]string{"-D", "cn=pat," + consumerOutside, "-w", "pat"}, args...)...)
}

func TestACompanysAdminsAreNotMusters(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	p.change(companyPeople)
	flags := consumerFlags(t, p.url)
	s := consumerServe(t, flags)
	p.kill() // without a password policy, the copy is enough for a bind
	s.asPat("ldapsearch", "-b", suffix).want(0, "sn: pat").without("userPassword")
	s.stop()
	s = serveData(t, s.data, append(flags, "--replicate-admins", "cn=admins,ou=groups,"+suffix)...)
	s.asPat("ldapsearch", "-b", suffix).want(0, "userPassword")
	s.stop()
	s = serveData(t, s.data)
	s.asPat("ldapsearch", "-b", suffix).want(0).without("userPassword")
	s.muster("", "open", "cn=admins,ou=groups").want(0)
	s.asPat("ldapsearch", "-b", suffix).want(0, "userPassword")
}

func TestALockedAccountDoesNotBindAtAReplica(t *testing.T) {
	t.Parallel()
	const pat, rules = "cn=pat," + consumerOutside, "cn=policy," + consumerOutside
	p := consumerStartSlapd(t, "")
	p.kill()
	p.configure("moduleload syncprov", "moduleload syncprov\nmoduleload ppolicy")
	p.configure("overlay syncprov", "overlay ppolicy\nppolicy_default "+rules+"\noverlay syncprov")
	p.launch()
	p.change("dn: " + rules + "\nobjectClass: device\nobjectClass: pwdPolicy\npwdAttribute: userPassword\npwdLockout: TRUE\npwdMaxAge: 86400\n\n" + companyPeople)
	s := consumerServe(t, consumerFlags(t, p.url))
	change := func(dn, step string) { p.change("dn: " + dn + "\nchangetype: modify\n" + step + "\n") }
	s.asPat("ldapwhoami").want(0)
	change(pat, "add: pwdAccountLockedTime\npwdAccountLockedTime: 000001010000Z")
	s.asPat("ldapwhoami").want(49)
	change(pat, "delete: pwdAccountLockedTime")
	s.asPat("ldapwhoami").want(0)
	change(rules, "replace: pwdMaxAge\npwdMaxAge: 1")
	testkit.WaitFor(t, "the password to expire", func() bool { return s.asPat("ldapwhoami").code == 49 })
	p.kill()
	s.asPat("ldapwhoami").want(52, "provider")
}

func TestAReplicaSendsNoPasswordInTheClear(t *testing.T) {
	t.Parallel()
	wantNoStart(t, t.TempDir(), consumerFlags(t, "ldap://ldap.example.com"), 1, "--allow-cleartext")
}
