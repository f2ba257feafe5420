package probe

import (
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"net"
	"net/url"
	"strings"
)

// amqpMethod is a class id and a method id of AMQP 0-9-1.
type amqpMethod uint32

const (
	amqpConnection amqpMethod = 10 << 16
	amqpStart                 = amqpConnection | 10
	amqpStartOK               = amqpConnection | 11
	amqpTune                  = amqpConnection | 30
	amqpTuneOK                = amqpConnection | 31
	amqpOpen                  = amqpConnection | 40
	amqpOpenOK                = amqpConnection | 41
	amqpClose                 = amqpConnection | 50
	amqpCloseOK               = amqpConnection | 51
)

const (
	amqpHeader = "AMQP\x00\x00\x09\x01"
	// amqpMethodFrame starts a method's frame on channel 0.
	amqpMethodFrame = "\x01\x00\x00"
	amqpFrameEnd    = 0xce
	maxAMQPFrame    = 64 << 10
)

// greetAMQP passes on the broker's Connection.Start. Without credentials it can
// only hang up then: the protocol has no Close before a login.
func greetAMQP(conn net.Conn, h *hop) error {
	broker, check := amqpConn{conn}, h.check
	if _, err := io.WriteString(conn, amqpHeader); err != nil {
		return err
	}
	start, err := broker.receive(amqpStart, errUnexpectedReply)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(start, "\x00\x09") {
		return errUnexpectedReply
	}
	if check.URI.User == nil {
		return nil
	}
	return broker.visit(check.URI.User, cmp.Or(strings.TrimPrefix(check.URI.Path, "/"), "/"))
}

type amqpConn struct{ conn net.Conn }

// visit logs in, opens the virtual host and closes the connection.
func (c amqpConn) visit(user *url.Userinfo, virtualHost string) error {
	if len(virtualHost) > math.MaxUint8 {
		return cause("the virtual host's name is too long")
	}
	password, _ := user.Password()
	// Without this capability RabbitMQ answers a wrong password with silence.
	capabilities := longString(shortString("authentication_failure_close") + "t\x01")
	properties := longString(shortString("product") + "S" + longString("muster-check") + shortString("capabilities") + "F" + capabilities)
	login := properties + shortString("PLAIN") + longString("\x00"+user.Username()+"\x00"+password) + shortString("en_US")
	limits, err := c.call(amqpStartOK, login, amqpTune, errLoginRefused)
	if err != nil {
		return err
	}
	if len(limits) != 8 {
		return errUnexpectedReply
	}
	if err := c.send(amqpTuneOK, limits[:6]+"\x00\x00"); err != nil { // the broker's limits, and no heartbeat
		return err
	}
	if _, err := c.call(amqpOpen, shortString(virtualHost)+"\x00\x00", amqpOpenOK, "virtual host refused"); err != nil {
		return err
	}
	// Reply code 200, no text and no failed method. The verdict is in already.
	_, _ = c.call(amqpClose, "\x00\xc8\x00\x00\x00\x00\x00", amqpCloseOK, errUnexpectedReply)
	return nil
}

func (c amqpConn) call(method amqpMethod, arguments string, want amqpMethod, refusal cause) (string, error) {
	if err := c.send(method, arguments); err != nil {
		return "", err
	}
	return c.receive(want, refusal)
}

func (c amqpConn) send(method amqpMethod, arguments string) error {
	payload := string(binary.BigEndian.AppendUint32(nil, uint32(method))) + arguments
	_, err := c.conn.Write(append([]byte(amqpMethodFrame+longString(payload)), amqpFrameEnd))
	return err
}

// receive returns the wanted method's arguments, or the refusal if the broker sends Close.
func (c amqpConn) receive(want amqpMethod, refusal cause) (string, error) {
	var header [7]byte
	if _, err := io.ReadFull(c.conn, header[:]); err != nil {
		return "", err
	}
	size := binary.BigEndian.Uint32(header[3:])
	if string(header[:3]) != amqpMethodFrame || size < 4 || size > maxAMQPFrame {
		return "", errUnexpectedReply
	}
	frame := make([]byte, size+1)
	if _, err := io.ReadFull(c.conn, frame); err != nil {
		return "", err
	}
	switch method := amqpMethod(binary.BigEndian.Uint32(frame)); {
	case frame[size] == amqpFrameEnd && method == want:
		return string(frame[4:size]), nil
	case method == amqpClose:
		_ = c.send(amqpCloseOK, "") // only a courtesy
		return "", refusal
	}
	return "", errUnexpectedReply
}

func shortString(text string) string { return string([]byte{byte(len(text))}) + text }

func longString(text string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(text)))) + text
}
