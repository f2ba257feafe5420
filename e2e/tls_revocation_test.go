package e2e

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/go-ldap/ldap/v3"
)

// askHTTPS sends one request on an open connection.
func askHTTPS(conn *tls.Conn) error {
	if _, err := fmt.Fprint(conn, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.ReadAll(response.Body)
	return err
}

// revocable is a client with a connection of each kind, and a session to resume.
type revocable struct {
	tlsServer
	settings *tls.Config
	open     map[string]func() error
}

func (s tlsServer) revocable(client *credential) revocable {
	s.t.Helper()
	r := revocable{s, s.config(client), map[string]func() error{}}
	r.settings.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	upgraded := s.dial()
	check(s.t, upgraded.StartTLS(r.settings))
	for way, conn := range map[string]*ldap.Conn{"StartTLS": upgraded, "LDAPS": s.dialWith(r.settings)} {
		check(s.t, conn.ExternalBind())
		r.open[way] = func() error { _, err := conn.WhoAmI(nil); return err }
	}
	conn, err := tls.Dial("tcp", s.HTTPS, r.settings)
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	if !conn.ConnectionState().DidResume {
		s.t.Error("the session was not resumed")
	}
	r.open["HTTPS"] = func() error { return askHTTPS(conn) }
	for way, settings := range map[string]*tls.Config{"a resumed session": r.settings, "a new session": s.config(client)} {
		r.open[way] = func() error {
			conn, err := tls.Dial("tcp", s.HTTPS, settings)
			if err != nil {
				return err
			}
			defer conn.Close()
			return askHTTPS(conn)
		}
	}
	return r
}

func (r revocable) wantServed(want bool) {
	r.t.Helper()
	for way, ask := range r.open {
		if err := ask(); (err == nil) != want {
			r.t.Errorf("%s: got the error %v; want to be served: %t", way, err, want)
		}
	}
}

func TestTLSRevocation(t *testing.T) {
	t.Parallel()
	root := newAuthority(t)
	ca := sign(t, root, &x509.Certificate{
		Subject: pkix.Name{CommonName: "intermediate"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: root.certificate.KeyUsage,
	})
	own, alicesOwn, list := ca.issue(t, "server"), ca.issue(t, "alice"), writeFile(t, "crl.pem", revocationList(t, ca))
	authorities := writeFile(t, "ca.pem", readFile(t, ca.certFile)+readFile(t, root.certFile))
	flags := []string{"--ldaps", "127.0.0.1:0", "--https", "127.0.0.1:0", "--tls-cert", own.certFile, "--tls-key", own.keyFile, "--tls-crl", list}
	s := tlsServer{serve(t, append(flags, "--tls-ca", authorities, "--load", writeFile(t, "accounts.ldif", tlsAccounts))...), ca, own}
	alice, bob := s.revocable(alicesOwn), s.revocable(ca.issue(t, "bob"))
	alice.wantServed(true)

	withAlice := revocationList(t, root) + revocationList(t, ca, alicesOwn)
	s.reload("reloaded", map[string]string{list: withAlice})
	alice.wantServed(false)
	bob.wantServed(true)

	for complaint, content := range map[string]string{
		"holds no X509 CRL": "", "holds a damaged X509 CRL": withAlice[:len(withAlice)-50], "no authority in --tls-ca": revocationList(t, newAuthority(t)),
	} {
		s.reload(complaint, map[string]string{list: content})
		alice.wantServed(false)
	}
	bob.wantServed(true)

	s.reload("reloaded", map[string]string{list: revocationList(t, root, ca)})
	bob.wantServed(false)
	tlsWantIdentity(t, s.dialSecure(nil), "")
}
