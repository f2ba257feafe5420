package ldapserver

import (
	"net"

	"example.com/muster/directory"
	"example.com/muster/result"
)

// bind runs alone, and leaves the connection anonymous unless it succeeds
// (RFC 4511 section 4.2.1).
func (c *connection) bind(op *operation) (err error) {
	c.running.Wait()
	c.who, c.transaction = directory.Identity{}, nil
	c.pages.clear()
	switch request := op.Bind; {
	case request.Version != 3:
		return result.Errorf(result.ProtocolError, "only LDAP version 3 is supported")
	case request.Mechanism != "":
		return result.Errorf(result.AuthMethodNotSupported, "SASL is not supported; use a simple bind (ldapsearch -x)")
	case request.Name == "" && request.Credentials == "":
		return nil
	case request.Credentials == "": // RFC 4513 section 5.1.2
		return result.Errorf(result.UnwillingToPerform, "a bind with a name needs a password")
	case !c.isPrivate():
		return errCleartext
	default:
		c.who, err = c.directory.Authenticate(op.ctx, request.Name, request.Credentials)
		return err
	}
}

var errCleartext = result.Errorf(result.ConfidentialityRequired,
	"passwords are not accepted over a plain connection from another host, unless the server has --allow-cleartext")

// isPrivate reports whether a password may cross this connection.
func (c *connection) isPrivate() bool {
	client, _ := c.socket.RemoteAddr().(*net.TCPAddr)
	return c.config.AllowCleartext || client != nil && client.IP.IsLoopback()
}
