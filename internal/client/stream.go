package client

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"

	asn1 "github.com/go-asn1-ber/asn1-ber"
	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/ber"
	"example.com/muster/internal/ldapwire"
)

// tap lies between go-ldap and TLS. It can take over what the server sends, since
// go-ldap needs hundreds of allocations to decode one entry.
type tap struct {
	net.Conn
	open atomic.Bool
	// Once it is open, what is read goes in at one end of a pipe and comes out at the other.
	in  *io.PipeWriter
	out *io.PipeReader
}

func newTap(conn net.Conn) *tap {
	out, in := io.Pipe()
	return &tap{Conn: conn, in: in, out: out}
}

func (t *tap) Read(p []byte) (n int, err error) {
	for {
		n, err = t.Conn.Read(p)
		open := t.open.Load()
		if open {
			_, _ = t.in.Write(p[:n]) // whoever stops reading also closes the connection
			n = 0
		}
		if err != nil {
			t.in.CloseWithError(err)
		}
		if err != nil || !open {
			return n, err
		}
	}
}

var errClosed = errors.New("the connection was closed")

// follow visits the entries and marks of a followed search until it fails. The
// connection is of no further use.
func (c *Conn) follow(base, filter string, attributes []string, control ldapwire.Follow, visit func(ldapwire.Followed) error) error {
	compiled, err := ldap.CompileFilter(filter)
	if err != nil {
		return err
	}
	c.tap.open.Store(true)
	defer c.tap.out.Close()
	if _, err := c.tap.Write(ldapwire.AppendFollow(nil, base, compiled.Bytes(), attributes, control)); err != nil {
		return outageError{err}
	}
	for in := bufio.NewReaderSize(c.tap.out, 64<<10); ; {
		message, err := readMessage(in)
		if errors.Is(err, io.EOF) {
			err = errClosed
		}
		if err != nil {
			return outageError{err}
		}
		followed, err := ldapwire.DecodeFollowed(message)
		if err != nil {
			return err
		}
		if followed.Ends {
			return asOutage(cmp.Or(Explain(resultOf(message)), errClosed))
		}
		if err := visit(followed); err != nil {
			return err
		}
	}
}

// readMessage takes memory as the bytes arrive, whatever length they claim.
func readMessage(in *bufio.Reader) (string, error) {
	const shortestMessage = 7
	header, err := in.Peek(shortestMessage)
	if err != nil {
		return "", err
	}
	_, length, size, err := ber.Header(header)
	if err != nil {
		return "", err
	}
	var message strings.Builder
	for left := size + length; left > 0; {
		piece, err := in.Peek(min(left, in.Size()))
		if err != nil {
			return "", err
		}
		message.Write(piece)
		_, _ = in.Discard(len(piece)) // it is buffered
		left -= len(piece)
	}
	return message.String(), nil
}

// resultOf returns nil for a response that reports success.
func resultOf(response string) error {
	packet, err := asn1.DecodePacketErr([]byte(response))
	if err != nil {
		return err
	}
	return ldap.GetLDAPError(packet)
}

// DecodeEntry reads the content of a SearchResultEntry, and leaves out its ByteValues.
func DecodeEntry(encoded string) (*ldap.Entry, error) {
	var fault error
	d := ber.NewDecoder(encoded, &fault)
	entry := &ldap.Entry{DN: d.String(ber.OctetString)}
	for list := d.Enter(ber.Sequence); list.More(); {
		attribute := list.Enter(ber.Sequence)
		entry.Attributes = append(entry.Attributes, &ldap.EntryAttribute{Name: attribute.String(ber.OctetString), Values: attribute.Strings(ber.Set)})
	}
	return entry, fault
}
