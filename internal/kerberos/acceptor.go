// Package kerberos is the server's side of the SASL mechanism GSSAPI (RFC
// 4752), without a security layer.
package kerberos

import "errors"

// Acceptor holds the server's keys.
type Acceptor struct{}

// Load reads a keytab.
func Load(string) (*Acceptor, error) { return nil, errors.ErrUnsupported }

// Reload reads the keytab again. If that fails, the old keys stay in use.
func (*Acceptor) Reload() error { return errors.ErrUnsupported }

// Exchange is one authentication.
type Exchange struct{}

// Begin starts an exchange.
func (*Acceptor) Begin() *Exchange { return &Exchange{} }

// Client is who has been authenticated.
type Client struct {
	// Principal is NAME@REALM.
	Principal string
	// Authorization is the identity that the client asks to act as, or empty.
	Authorization string
}

// Step takes the client's next message. It returns the challenge to send back
// or, when the exchange is complete, the client.
func (*Exchange) Step([]byte) (challenge []byte, client *Client, err error) {
	return nil, nil, errors.ErrUnsupported
}
