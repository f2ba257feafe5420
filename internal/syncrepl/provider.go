package syncrepl

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"

	"example.com/muster/internal/textfile"
)

// provider is how to reach the server that is copied.
type provider struct {
	Config
	host, address string
	encrypted     bool
}

func newProvider(config Config) (*provider, error) {
	// The URL is not quoted: it may hold a password by mistake.
	parsed, err := url.Parse(config.URL)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || len(parsed.Path) > 1 || parsed.RawQuery+parsed.Fragment != "" ||
		parsed.Scheme != "ldap" && parsed.Scheme != "ldaps" {
		return nil, errors.New("--replicate-from must be ldap://HOST[:PORT] or ldaps://HOST[:PORT]")
	}
	port, ldaps := "389", parsed.Scheme == "ldaps"
	if ldaps {
		port = "636"
	}
	p := &provider{
		Config: config, host: parsed.Hostname(), encrypted: ldaps || config.StartTLS,
		address: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), port)),
	}
	switch {
	case ldaps && config.StartTLS:
		return nil, errors.New("--replicate-starttls is for ldap://, not ldaps://")
	case config.CAFile != "" && !p.encrypted:
		return nil, errors.New("--replicate-ca needs ldaps:// or --replicate-starttls")
	case (config.BindDN == "") != (config.PasswordFile == ""):
		return nil, errors.New("--replicate-bind-dn and --replicate-password-file go together")
	}
	_, _, err = p.credentials()
	return p, err
}

// credentials reads the files anew, so that they can change without a restart.
func (p *provider) credentials() (secure *tls.Config, password string, err error) {
	if p.PasswordFile != "" {
		if password, err = textfile.ReadPassword(p.PasswordFile); err != nil {
			return nil, "", fmt.Errorf("--replicate-password-file: %w", err)
		}
	}
	if !p.encrypted {
		return nil, password, nil
	}
	secure = &tls.Config{ServerName: p.host, MinVersion: tls.VersionTLS12}
	if p.CAFile != "" {
		authorities, err := os.ReadFile(p.CAFile)
		if err != nil {
			return nil, "", fmt.Errorf("--replicate-ca: %w", err)
		}
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, "", fmt.Errorf("--replicate-ca: %s holds no certificate in PEM", p.CAFile)
		}
	}
	return secure, password, nil
}
