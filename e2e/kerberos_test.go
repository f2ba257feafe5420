package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"
	"github.com/go-ldap/ldap/v3/gssapi"

	"example.com/muster/internal/testkit"
)

const (
	kdcRealm = "MUSTER.TEST"
	// kdcService is named after the address, so that no client needs a resolver.
	kdcService  = "ldap/127.0.0.1"
	kdcPassword = "kerberos-secret"
)

const kdcConfig = `[libdefaults]
default_realm = MUSTER.TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
qualify_shortname = ""
udp_preference_limit = 1
permitted_enctypes = %[3]s
default_tkt_enctypes = %[3]s
default_tgs_enctypes = %[3]s
[realms]
MUSTER.TEST = {
  kdc = %[2]s
}
[domain_realm]
127.0.0.1 = MUSTER.TEST
`

const kdcProfile = `[kdcdefaults]
kdc_listen = %[2]s
kdc_tcp_listen = %[2]s
[realms]
MUSTER.TEST = {
  database_name = %[1]s/principal
  key_stash_file = %[1]s/stash
  master_key_type = %[3]s
  supported_enctypes = %[3]s:normal
}
[logging]
default = FILE:%[1]s/log
`

// kdc is MIT's KDC on loopback, with the users alice and mallory.
type kdc struct {
	t   *testing.T
	dir string
}

func kdcStart(t *testing.T, encryption string) *kdc {
	t.Helper()
	if plugins, _ := filepath.Glob("/usr/lib/*/sasl2/libgssapiv2.so*"); len(plugins) == 0 {
		testkit.Missing(t, "libsasl2-modules-gssapi-mit")
	}
	k, address := &kdc{t, t.TempDir()}, kdcFreeAddress(t)
	for name, text := range map[string]string{"krb5.conf": kdcConfig, "kdc.conf": kdcProfile} {
		check(t, os.WriteFile(k.path(name), fmt.Appendf(nil, text, k.dir, address, encryption), 0o600))
	}
	finish(t, k.command("kdb5_util", "create", "-s", "-P", kdcPassword), "").want(0)
	k.administer("addprinc", "-pw", kdcPassword, "alice")
	k.administer("addprinc", "-pw", kdcPassword, "mallory")
	k.administer("addprinc", "-randkey", kdcService)
	daemon := k.command("krb5kdc", "-n")
	check(t, daemon.Start())
	t.Cleanup(func() {
		_ = daemon.Process.Kill() // it keeps nothing worth a clean stop
		_ = daemon.Wait()
	})
	testkit.WaitFor(t, "the KDC to start", func() bool {
		log, _ := os.ReadFile(k.path("log"))
		return strings.Contains(string(log), "commencing operation")
	})
	return k
}

// kdcFreeAddress returns a port that is free for both TCP and UDP.
func kdcFreeAddress(t *testing.T) (address string) {
	t.Helper()
	testkit.WaitFor(t, "a free port", func() bool {
		stream, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer stream.Close()
		address = stream.Addr().String()
		packets, err := net.ListenPacket("udp", address)
		return err == nil && packets.Close() == nil
	})
	return address
}

func (k *kdc) path(name string) string { return filepath.Join(k.dir, name) }

func (k *kdc) command(program string, args ...string) *exec.Cmd {
	k.t.Helper()
	cmd := command(k.t, program, args...)
	cmd.Env = append(cmd.Env, "KRB5_CONFIG="+k.path("krb5.conf"), "KRB5_KDC_PROFILE="+k.path("kdc.conf"),
		"KRB5CCNAME=FILE:"+k.path("ccache"), "KRB5RCACHEDIR="+k.dir, "KRB5_CLIENT_KTNAME="+k.path("none"))
	return cmd
}

func (k *kdc) administer(args ...string) {
	k.t.Helper()
	finish(k.t, k.command("kadmin.local", append([]string{"-p", "tester"}, args...)...), "").want(0)
}

// rekey gives the service a new key, and adds it to a keytab.
func (k *kdc) rekey(keytab string) string {
	k.t.Helper()
	k.administer("ktadd", "-k", k.path(keytab), kdcService)
	return k.path(keytab)
}

// login also drops the service tickets of the login before.
func (k *kdc) login(user string) {
	k.t.Helper()
	finish(k.t, k.command("kinit", user), kdcPassword+"\n").want(0)
}

func (k *kdc) whoami(s tlsServer, args ...string) outcome {
	k.t.Helper()
	cmd := k.command("ldapwhoami", append([]string{"-N", "-Q", "-Y", "GSSAPI"}, args...)...)
	cmd.Env = append(cmd.Env, s.environment(nil)...)
	return finish(k.t, cmd, "")
}

func TestKerberos(t *testing.T) {
	k := kdcStart(t, "aes256-cts-hmac-sha1-96")
	s := tlsServe(t, "--keytab", k.rekey("keytab"))
	k.login("alice")
	k.whoami(s, "-H", s.secureURL()).want(0, "dn:"+tlsAlice)
	k.whoami(s, "-H", s.url(), "-ZZ").want(0, "dn:"+tlsAlice)
	k.whoami(s, "-H", s.secureURL(), "-O", "maxssf=0").want(0, "dn:"+tlsAlice)
	k.whoami(s, "-H", s.url()).want(13, "GSSAPI needs TLS")

	for _, self := range []string{"u:alice", "dn:" + tlsAlice, "alice@" + kdcRealm} {
		k.whoami(s, "-H", s.secureURL(), "-X", self).want(0, "dn:"+tlsAlice)
	}
	for _, other := range []string{"u:bob", "dn:" + adminDN, "dn:", "mallory@" + kdcRealm} {
		k.whoami(s, "-H", s.secureURL(), "-X", other).want(50, "only as itself")
	}

	s.wantMechanisms(s.dial(), "PLAIN")
	s.wantMechanisms(s.dialSecure(nil), "GSSAPI", "PLAIN")

	// An account with the uid mallory exists, but does not claim the principal.
	k.login("mallory")
	k.whoami(s, "-H", s.secureURL()).want(49, `musterPrincipal "mallory@MUSTER.TEST"`)
}

func TestKerberosEncryptionTypes(t *testing.T) {
	for _, encryption := range []string{"aes128-cts-hmac-sha1-96", "aes128-cts-hmac-sha256-128", "aes256-cts-hmac-sha384-192"} {
		t.Run(encryption, func(t *testing.T) {
			k := kdcStart(t, encryption)
			s := tlsServe(t, "--keytab", k.rekey("keytab"))
			k.login("alice")
			k.whoami(s, "-H", s.secureURL()).want(0, "dn:"+tlsAlice)
		})
	}
}

func TestKerberosKeytabReload(t *testing.T) {
	k := kdcStart(t, "aes256-cts-hmac-sha1-96")
	// Another KDC's keytab has the same name and version, but not the same key.
	keytab := kdcStart(t, "aes256-cts-hmac-sha1-96").rekey("keytab")
	s := tlsServe(t, "--keytab", keytab)
	right := readFile(t, k.rekey("keytab"))
	k.login("alice")
	k.whoami(s, "-H", s.secureURL()).want(49, "does not decrypt the ticket")

	s.reload("reloaded", map[string]string{keytab: right})
	k.whoami(s, "-H", s.secureURL()).want(0, "dn:"+tlsAlice)

	s.reload("is not a keytab, or is damaged", map[string]string{keytab: right[:len(right)-8]})
	k.whoami(s, "-H", s.secureURL()).want(0, "dn:"+tlsAlice)

	// With both versions in the keytab, tickets from before a new key still work.
	s.reload("reloaded", map[string]string{keytab: readFile(t, k.rekey("keytab"))})
	k.whoami(s, "-H", s.secureURL()).want(0, "dn:"+tlsAlice)
	k.login("alice")
	k.whoami(s, "-H", s.secureURL()).want(0, "dn:"+tlsAlice)

	k.rekey("unknown to the server")
	k.login("alice")
	k.whoami(s, "-H", s.secureURL()).want(49, "the keytab has no key", "version 4")
}

func TestKerberosWithGoLDAP(t *testing.T) {
	k := kdcStart(t, "aes256-cts-hmac-sha1-96")
	k.administer("addprinc", "-randkey", "host/127.0.0.1")
	k.administer("ktadd", "-k", k.path("keytab"), "host/127.0.0.1")
	s := tlsServe(t, "--keytab", k.rekey("keytab"))
	k.login("alice")
	client, err := gssapi.NewClientFromCCache(k.path("ccache"), k.path("krb5.conf"))
	check(t, err)
	defer client.Close()
	conn := s.dialSecure(nil)
	check(t, conn.GSSAPIBind(client, kdcService, ""))
	tlsWantIdentity(t, conn, "dn:"+tlsAlice)

	tlsWantCode(t, conn.GSSAPIBind(client, "host/127.0.0.1", ""), ldap.LDAPResultInvalidCredentials)
	tlsWantIdentity(t, conn, "")

	tlsWantCode(t, tlsServe(t).dialSecure(nil).GSSAPIBind(client, kdcService, ""), ldap.LDAPResultAuthMethodNotSupported)
}

// Java, unlike the others, can leave out mutual authentication.
func TestKerberosWithJNDI(t *testing.T) {
	k := kdcStart(t, "aes256-cts-hmac-sha1-96")
	s := tlsServe(t, "--keytab", k.rekey("keytab"))
	k.login("alice")
	finish(t, k.command("java", clientJava(t, "KerberosClient.java", s.secureURL(), s.ca.certFile, k.path("krb5.conf"), k.path("ccache"))...), "").
		want(0, "mutual=false dn:"+tlsAlice, "mutual=true dn:"+tlsAlice)
}
