package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	ber "github.com/go-asn1-ber/asn1-ber"
	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

const (
	tlsAlice    = "uid=alice,ou=accounts," + suffix
	tlsStartOID = "1.3.6.1.4.1.1466.20037"
	tlsAccounts = `dn: ` + tlsAlice + `
objectClass: musterAccount
uid: alice
userPassword: alice-secret
musterPrincipal: alice@MUSTER.TEST

dn: uid=bob,ou=accounts,` + suffix + `
objectClass: musterAccount
uid: bob

dn: uid=mallory,ou=accounts,` + suffix + `
objectClass: musterAccount
uid: mallory
`
)

// tlsServer is a server with a certificate and tlsAccounts.
type tlsServer struct {
	*server
	ca, own *credential
}

func tlsServe(t *testing.T, flags ...string) tlsServer {
	t.Helper()
	ca := newAuthority(t)
	own := ca.issue(t, "first")
	return tlsServer{serveTLS(t, ca, own, append(flags, "--load", writeFile(t, "accounts.ldif", tlsAccounts))...), ca, own}
}

func (s tlsServer) secureURL() string { return "ldaps://" + s.LDAPS }

// environment sets up OpenLDAP's tools. The client may be nil.
func (s tlsServer) environment(client *credential) []string {
	variables := []string{"LDAPTLS_CACERT=" + s.ca.certFile, "LDAPTLS_REQCERT=demand"}
	if client != nil {
		variables = append(variables, "LDAPTLS_CERT="+client.certFile, "LDAPTLS_KEY="+client.keyFile)
	}
	return variables
}

func (s tlsServer) whoami(client *credential, args ...string) outcome {
	s.t.Helper()
	cmd := command(s.t, "ldapwhoami", append([]string{"-N"}, args...)...)
	cmd.Env = append(cmd.Env, s.environment(client)...)
	return finish(s.t, cmd, "")
}

// config presents the client's certificate, if any, whether or not the server would trust it.
func (s tlsServer) config(client *credential) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	config.RootCAs.AddCert(s.ca.certificate)
	if client != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{client.certificate.Raw}, PrivateKey: client.key}, nil
		}
	}
	return config
}

func (s tlsServer) dialSecure(client *credential) *ldap.Conn {
	s.t.Helper()
	return s.dialWith(s.config(client))
}

func (s tlsServer) dialWith(config *tls.Config) *ldap.Conn {
	s.t.Helper()
	conn, err := ldap.DialURL(s.secureURL(), ldap.DialWithTLSConfig(config))
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// reload writes files, sends SIGHUP, and waits for the text to be logged once more.
func (s tlsServer) reload(logged string, files map[string]string) {
	s.t.Helper()
	for path, content := range files {
		check(s.t, os.WriteFile(path, []byte(content), 0o600))
	}
	before := strings.Count(s.log(), logged)
	check(s.t, s.cmd.Process.Signal(syscall.SIGHUP))
	testkit.WaitFor(s.t, "the log to say "+logged, func() bool { return strings.Count(s.log(), logged) > before })
}

func (s tlsServer) wantMechanisms(conn *ldap.Conn, want ...string) {
	s.t.Helper()
	if got := tlsRootValues(s.t, conn, "supportedSASLMechanisms"); !slices.Equal(got, want) {
		s.t.Errorf("the mechanisms are %v, want %v", got, want)
	}
}

// wantCertificate checks the server's common name over LDAPS, StartTLS and HTTPS.
func (s tlsServer) wantCertificate(want string) {
	s.t.Helper()
	upgraded := s.dial()
	check(s.t, upgraded.StartTLS(s.config(nil)))
	viaStartTLS, _ := upgraded.TLSConnectionState()
	viaLDAPS, _ := s.dialSecure(nil).TLSConnectionState()
	client := http.Client{Transport: &http.Transport{TLSClientConfig: s.config(nil), DisableKeepAlives: true}}
	response, err := client.Get("https://" + s.HTTPS + "/readyz")
	check(s.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		s.t.Errorf("HTTPS answered %s", response.Status)
	}
	for way, state := range map[string]tls.ConnectionState{"StartTLS": viaStartTLS, "LDAPS": viaLDAPS, "HTTPS": *response.TLS} {
		if got := state.PeerCertificates[0].Subject.CommonName; got != want {
			s.t.Errorf("%s presents %q, want %q", way, got, want)
		}
	}
}

func tlsRootValues(t *testing.T, conn *ldap.Conn, attribute string) []string {
	t.Helper()
	found, err := conn.Search(&ldap.SearchRequest{Filter: "(objectClass=*)", Attributes: []string{attribute}})
	check(t, err)
	return found.Entries[0].GetAttributeValues(attribute)
}

func tlsWantIdentity(t *testing.T, conn *ldap.Conn, want string) {
	t.Helper()
	who, err := conn.WhoAmI(nil)
	check(t, err)
	if who.AuthzID != want {
		t.Fatalf("bound as %q, want %q", who.AuthzID, want)
	}
}

func tlsWantCode(t *testing.T, err error, want uint16) {
	t.Helper()
	if !ldap.IsErrorWithCode(err, want) {
		t.Fatalf("got %v, want the result %d", err, want)
	}
}

// tlsRawDial returns a socket whose reads fail instead of hanging the test.
func tlsRawDial(t *testing.T, address string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	check(t, socket.SetDeadline(time.Now().Add(time.Minute)))
	return socket
}

// tlsElement encodes BER content of under 128 bytes.
func tlsElement(tag byte, content string) string {
	return string([]byte{tag, byte(len(content))}) + content
}

func tlsRequest(id byte, operation string) string {
	return tlsElement(0x30, tlsElement(0x02, string([]byte{id}))+operation)
}

func tlsExtended(id byte, oid string) string {
	return tlsRequest(id, tlsElement(0x77, tlsElement(0x80, oid)))
}

// tlsExchange sends the requests in one write, and checks the responses' codes.
func tlsExchange(t *testing.T, socket net.Conn, requests string, want ...int64) {
	t.Helper()
	_, err := io.WriteString(socket, requests)
	check(t, err)
	for _, code := range want {
		response, err := ber.ReadPacket(socket)
		check(t, err)
		if fields := response.Children[1].Children; fields[0].Value != code {
			t.Fatalf("got the result %v (%v), want %d", fields[0].Value, fields[2].Value, code)
		}
	}
}

func TestTLSWithOpenLDAP(t *testing.T) {
	s := tlsServe(t)
	s.whoami(nil, "-x", "-H", s.secureURL(), "-D", tlsAlice, "-w", "alice-secret").want(0, "dn:"+tlsAlice)
	s.whoami(nil, "-x", "-H", s.url(), "-ZZ", "-D", tlsAlice, "-w", "alice-secret").want(0, "dn:"+tlsAlice)
	s.whoami(nil, "-x", "-H", s.secureURL(), "-ZZ").want(1, "Operations error (1)")

	doubter := tlsServer{server: s.server, ca: newAuthority(t)}
	doubter.whoami(nil, "-x", "-H", s.secureURL()).want(255, "Can't contact LDAP server")

	old := s.config(nil)
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	if err := tls.Client(tlsRawDial(t, s.LDAPS), old).Handshake(); err == nil || !strings.Contains(err.Error(), "protocol version") {
		t.Errorf("TLS 1.1 got %v", err)
	}
}

// RFC 4511 section 4.14.1 and RFC 4513 section 3.1.1.
func TestStartTLSSequencing(t *testing.T) {
	const whoAmI = "1.3.6.1.4.1.4203.1.11.3"
	s := tlsServe(t)
	t.Run("twice", func(t *testing.T) {
		socket := tlsRawDial(t, s.LDAP)
		tlsExchange(t, socket, tlsExtended(1, tlsStartOID), ldap.LDAPResultSuccess)
		secure := tls.Client(socket, s.config(nil))
		tlsExchange(t, secure, tlsExtended(2, tlsStartOID), ldap.LDAPResultOperationsError)
		tlsExchange(t, secure, tlsExtended(3, whoAmI), ldap.LDAPResultSuccess)
	})
	t.Run("with a request behind it", func(t *testing.T) {
		socket := tlsRawDial(t, s.LDAP)
		tlsExchange(t, socket, tlsExtended(1, tlsStartOID)+tlsExtended(2, whoAmI), ldap.LDAPResultOperationsError, ldap.LDAPResultSuccess)
		tlsExchange(t, socket, tlsExtended(3, tlsStartOID), ldap.LDAPResultSuccess)
		tlsExchange(t, tls.Client(socket, s.config(nil)), tlsExtended(4, whoAmI), ldap.LDAPResultSuccess)
	})
	t.Run("with a value", func(t *testing.T) {
		request := tlsRequest(1, tlsElement(0x77, tlsElement(0x80, tlsStartOID)+tlsElement(0x81, "x")))
		tlsExchange(t, tlsRawDial(t, s.LDAP), request, ldap.LDAPResultProtocolError)
	})

	bound := s.dialAdmin()
	check(t, bound.StartTLS(s.config(nil)))
	tlsWantIdentity(t, bound, "dn:"+adminDN)
}

func TestRootDSEListsTheSecurityThatWorks(t *testing.T) {
	s := tlsServe(t)
	s.wantMechanisms(s.dial(), "PLAIN")
	s.wantMechanisms(s.dialSecure(nil), "PLAIN")
	s.wantMechanisms(s.dialSecure(s.ca.issue(t, "alice")), "EXTERNAL", "PLAIN")
	if !slices.Contains(tlsRootValues(t, s.dial(), "supportedExtension"), tlsStartOID) {
		t.Error("StartTLS is not listed")
	}
	tlsWantCode(t, s.dialSecure(nil).MD5Bind("127.0.0.1", "alice", "alice-secret"), ldap.LDAPResultAuthMethodNotSupported)

	bare := tlsServer{server: serve(t)}
	bare.wantMechanisms(bare.dial(), "PLAIN")
	if slices.Contains(tlsRootValues(t, bare.dial(), "supportedExtension"), tlsStartOID) {
		t.Error("StartTLS is listed without a certificate")
	}
	bare.anonymous("ldapwhoami", "", "-ZZ").want(1, "Protocol error (2)", "no --tls-cert")
	bare.anonymous("ldapwhoami", "", "-Z").want(0, "anonymous")
}

func TestCertificateReload(t *testing.T) {
	s := tlsServe(t)
	s.wantCertificate("first")
	old := s.dialSecure(s.ca.issue(t, "alice"))
	check(t, old.ExternalBind())

	second := s.ca.issue(t, "second")
	s.reload("reloaded", map[string]string{s.own.certFile: readFile(t, second.certFile), s.own.keyFile: readFile(t, second.keyFile)})
	s.wantCertificate("second")
	tlsWantIdentity(t, old, "dn:"+tlsAlice)

	for _, broken := range []string{"", "not PEM", readFile(t, s.ca.issue(t, "without its key").certFile)} {
		s.reload("cannot reload", map[string]string{s.own.certFile: broken})
		s.wantCertificate("second")
	}
}

// A resumed session skips the certificates, so it could outlive their authority.
func TestReloadWithdrawsAnAuthority(t *testing.T) {
	s := tlsServe(t)
	config := s.config(s.ca.issue(t, "alice"))
	config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	check(t, s.dialWith(config).ExternalBind())
	resumed := s.dialWith(config)
	check(t, resumed.ExternalBind())
	if state, _ := resumed.TLSConnectionState(); !state.DidResume {
		t.Fatal("the session was not resumed")
	}

	successor := newAuthority(t)
	s.reload("reloaded", map[string]string{s.ca.certFile: readFile(t, successor.certFile)})
	if s.dialWith(config).ExternalBind() == nil {
		t.Error("the withdrawn authority's client can still bind")
	}
	check(t, s.dialSecure(successor.issue(t, "alice")).ExternalBind())
}

func TestSASLExternal(t *testing.T) {
	s := tlsServe(t)
	alice, external := s.ca.issue(t, "alice"), []string{"-Q", "-Y", "EXTERNAL", "-H", s.secureURL()}
	s.whoami(alice, external...).want(0, "dn:"+tlsAlice)
	s.whoami(alice, "-Q", "-Y", "EXTERNAL", "-H", s.url(), "-ZZ").want(0, "dn:"+tlsAlice)
	s.whoami(alice, append(external, "-X", "u:alice")...).want(0, "dn:"+tlsAlice)
	s.whoami(alice, append(external, "-X", "u:bob")...).want(50, "only as itself")
	s.whoami(alice, "-x", "-H", s.secureURL()).want(0, "anonymous")
	for _, unknown := range []string{"nobody", "admin", "*"} {
		s.whoami(s.ca.issue(t, unknown), external...).want(49, "no single account")
	}

	for _, conn := range []*ldap.Conn{s.dial(), s.dialSecure(nil), s.dialSecure(s.ca.issue(t, ""))} {
		tlsWantCode(t, conn.ExternalBind(), ldap.LDAPResultInappropriateAuthentication)
	}

	// How the tool fails depends on whether its TLS library sends such a certificate.
	if got := s.whoami(newAuthority(t).issue(t, "alice"), external...).without("dn:"); got.code == 0 {
		t.Errorf("another authority's certificate was accepted: %s", got.stdout)
	}
	// Under TLS 1.3 the client learns of the refusal at its first read.
	stranger := tls.Client(tlsRawDial(t, s.LDAPS), s.config(newAuthority(t).issue(t, "alice")))
	if _, err := stranger.Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "unknown certificate authority") {
		t.Errorf("another authority's certificate got %v", err)
	}

	trustless := tlsServer{serve(t, "--ldaps", "127.0.0.1:0", "--tls-cert", s.own.certFile, "--tls-key", s.own.keyFile), s.ca, s.own}
	tlsWantCode(t, trustless.dialSecure(alice).ExternalBind(), ldap.LDAPResultInappropriateAuthentication)
}

func TestSASLPlain(t *testing.T) {
	if plugins, _ := filepath.Glob("/usr/lib/*/sasl2/libplain.so*"); len(plugins) == 0 {
		testkit.Missing(t, "libsasl2-modules")
	}
	s := tlsServe(t)
	plain := func(user, password string, args ...string) outcome {
		return s.whoami(nil, append([]string{"-Q", "-Y", "PLAIN", "-H", s.secureURL(), "-U", user, "-w", password}, args...)...)
	}
	for _, name := range []string{"alice", "u:alice", "dn:" + tlsAlice} {
		plain(name, "alice-secret").want(0, "dn:"+tlsAlice)
	}
	plain("admin", readFile(t, s.passwordFile())).want(0, "dn:"+adminDN)
	plain("alice", "alice-secret", "-X", "u:bob").want(50, "only as itself")
	plain("alice", "wrong").want(49, "wrong name or password")
	plain("nobody", "wrong").want(49, "wrong name or password")

	bind := func(credentials string) string {
		return tlsRequest(1, tlsElement(0x60, "\x02\x01\x03\x04\x00"+tlsElement(0xa3, tlsElement(0x04, "PLAIN")+credentials)))
	}
	socket := tlsRawDial(t, s.LDAP)
	tlsExchange(t, socket, bind(tlsElement(0x04, "\x00bob\x00")), ldap.LDAPResultInvalidCredentials)
	tlsExchange(t, socket, bind(tlsElement(0x04, "alice")), ldap.LDAPResultInvalidCredentials)
	// RFC 4422 section 5: a client may wait to be asked.
	tlsExchange(t, socket, bind(""), ldap.LDAPResultSaslBindInProgress)
	tlsExchange(t, socket, bind(tlsElement(0x04, "\x00alice\x00alice-secret")), ldap.LDAPResultSuccess)
}

func TestBadTLSFlags(t *testing.T) {
	ca := newAuthority(t)
	own, junk, absent := ca.issue(t, "server"), writeFile(t, "junk", "junk"), filepath.Join(t.TempDir(), "absent")
	good := []string{"--tls-cert", own.certFile, "--tls-key", own.keyFile}
	for _, c := range []struct {
		want  string
		flags []string
	}{
		{"need --tls-cert and --tls-key", []string{"--ldaps", "127.0.0.1:0"}},
		{"need --tls-cert and --tls-key", []string{"--https", "127.0.0.1:0"}},
		{"need --tls-cert and --tls-key", []string{"--tls-ca", ca.certFile}},
		{"need --tls-cert and --tls-key", []string{"--keytab", junk}},
		{"go together", good[:2]},
		{"go together", good[2:]},
		{"does not match", []string{"--tls-cert", own.certFile, "--tls-key", ca.keyFile}},
		{absent, []string{"--tls-cert", absent, "--tls-key", own.keyFile}},
		{"holds no certificate", slices.Concat(good, []string{"--tls-ca", junk})},
		{"--keytab: " + junk + " is not a keytab", slices.Concat(good, []string{"--keytab", junk})},
		{"--keytab: open " + absent, slices.Concat(good, []string{"--keytab", absent})},
	} {
		args := []string{"serve", "--data", filepath.Join(t.TempDir(), "data"), "--ldap", "127.0.0.1:0", "--dns", "off", "--http", "off"}
		run(t, "muster", append(args, c.flags...)...).want(1, c.want).without("PRIVATE KEY")
	}
}

func TestStalledHandshakeEnds(t *testing.T) {
	s := tlsServe(t, "--io-timeout", "2s")
	idle := s.dialSecure(nil)
	upgraded, partial := tlsRawDial(t, s.LDAP), tlsRawDial(t, s.LDAPS)
	tlsExchange(t, upgraded, tlsExtended(1, tlsStartOID), ldap.LDAPResultSuccess)
	tlsExchange(t, partial, "\x16\x03\x01")
	for way, socket := range map[string]net.Conn{
		"StartTLS": upgraded, "half a record": partial, "LDAPS": tlsRawDial(t, s.LDAPS), "HTTPS": tlsRawDial(t, s.HTTPS),
	} {
		// Well short of the default timeout, so the flag is what ends it.
		check(t, socket.SetDeadline(time.Now().Add(25*time.Second)))
		if _, err := io.ReadAll(socket); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: the server kept the connection", way)
		}
	}
	// The timeout is the handshake's, not the connection's.
	tlsWantIdentity(t, idle, "")
}
