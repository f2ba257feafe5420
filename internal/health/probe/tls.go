package probe

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
)

// overTLS accepts any certificate unless the check says otherwise: instances mostly have private ones.
func overTLS(converse conversation[net.Conn], protocols ...string) conversation[net.Conn] {
	return func(conn net.Conn, h *hop) error {
		name, _, _ := net.SplitHostPort(h.host())
		secured := tls.Client(conn, &tls.Config{ServerName: cmp.Or(h.check.ServerName, name), InsecureSkipVerify: !h.check.Verify, NextProtos: protocols})
		if err := secured.Handshake(); err != nil {
			return handshakeFailure(err)
		}
		defer secured.Close()
		return converse(secured, h)
	}
}

func handshakeFailure(err error) error {
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return cause("certificate not valid")
	case errors.Is(publishable(err), errUnexpectedReply):
		return cause("TLS handshake failed")
	}
	return err
}
