// Package dnswire parses DNS queries and builds replies from records that were
// packed beforehand (RFC 1035 section 4, RFC 6891). It touches no sockets, and
// answering from a packed Set allocates nothing.
package dnswire

import (
	"encoding/binary"
	"strings"
)

// Type is a record or query type.
type Type uint16

// The types that Muster treats specially.
const (
	A    Type = 1
	NS   Type = 2
	SOA  Type = 6
	TXT  Type = 16
	AAAA Type = 28
	SRV  Type = 33
	opt  Type = 41
	IXFR Type = 251
	AXFR Type = 252
	ANY  Type = 255
)

// Rcode is a response code.
type Rcode uint8

// The response codes that Muster gives.
const (
	NoError  Rcode = 0
	FormErr  Rcode = 1
	ServFail Rcode = 2
	NXDomain Rcode = 3
	NotImp   Rcode = 4
	Refused  Rcode = 5
	BadVers  Rcode = 16
)

const (
	headerSize = 12
	// fixedSize is that of a record's type, class, TTL and length.
	fixedSize   = 10
	maxNameSize = 255
	classIN     = 1
	classAny    = 255

	flagResponse, flagAuthoritative, flagTruncated = 0x8000, 0x0400, 0x0200
	opcodeMask, flagRecursionDesired, flagChecking = 0x7800, 0x0100, 0x0010
	flagDNSSECOK                                   = 0x8000
)

var be = binary.BigEndian

// Query is a parsed request. It points into the packet.
type Query struct {
	// Name is in wire form and in the asker's case.
	Name []byte
	Type Type
	// UDPSize is what the asker can receive: at least 512.
	UDPSize int

	id, flags uint16
	question  []byte
	edns      bool
	ednsFlags uint16
}

// IsRequest reports whether a packet deserves a reply. Answering a response
// could set two servers talking for ever.
func IsRequest(packet []byte) bool {
	return len(packet) >= headerSize && be.Uint16(packet[2:])&flagResponse == 0
}

// Parse reads a packet for which IsRequest holds. Unless it returns NoError,
// the reply has that code and no records.
func (q *Query) Parse(packet []byte) Rcode {
	*q = Query{id: be.Uint16(packet), flags: be.Uint16(packet[2:]), UDPSize: 512}
	class, version, wellFormed := q.parseSections(packet)
	switch {
	case wellFormed && version > 0:
		return BadVers
	case q.flags&opcodeMask != 0:
		return NotImp
	case !wellFormed || q.question == nil:
		return FormErr
	case class != classIN && class != classAny:
		return Refused
	}
	return NoError
}

func (q *Query) parseSections(packet []byte) (class uint16, ednsVersion byte, ok bool) {
	questions, additionals := be.Uint16(packet[4:]), int(be.Uint16(packet[10:]))
	records := int(be.Uint16(packet[6:])) + int(be.Uint16(packet[8:])) + additionals
	rest := packet[headerSize:]
	if questions > 1 {
		return 0, 0, false
	}
	if questions == 1 {
		size, compressed := nameSize(rest)
		if size == 0 || compressed || len(rest) < size+4 {
			return 0, 0, false
		}
		q.Name, q.Type, class = rest[:size], Type(be.Uint16(rest[size:])), be.Uint16(rest[size+2:])
		q.question, rest = rest[:size+4], rest[size+4:]
	}
	for ; records > 0; records-- {
		size, _ := nameSize(rest)
		if size == 0 || len(rest) < size+fixedSize {
			return 0, 0, false
		}
		fixed := rest[size:]
		end := fixedSize + int(be.Uint16(fixed[8:]))
		if len(fixed) < end {
			return 0, 0, false
		}
		if rest = fixed[end:]; Type(be.Uint16(fixed)) != opt {
			continue
		}
		repeated := q.edns
		q.edns, q.ednsFlags, ednsVersion = true, be.Uint16(fixed[6:]), fixed[5]
		q.UDPSize = max(q.UDPSize, int(be.Uint16(fixed[2:])))
		if repeated || size != 1 || records > additionals || !areOptions(fixed[fixedSize:end]) { // RFC 6891 section 6.1.1
			return 0, 0, false
		}
	}
	return class, ednsVersion, len(rest) == 0
}

// nameSize returns the bytes that the name at the start of data takes, or 0.
func nameSize(data []byte) (size int, compressed bool) {
	for size < len(data) && size < maxNameSize {
		switch length := int(data[size]); {
		case length == 0:
			return size + 1, false
		case length >= 0xc0 && size+2 <= len(data):
			return size + 2, true
		case length > 63:
			return 0, false
		default:
			size += length + 1
		}
	}
	return 0, false
}

func areOptions(data []byte) bool {
	for len(data) >= 4 && len(data) >= 4+int(be.Uint16(data[2:])) {
		data = data[4+int(be.Uint16(data[2:])):]
	}
	return len(data) == 0
}

// AppendName appends the wire form of the name that the parts spell together.
// Each part is valid labels separated by dots.
func AppendName(dst []byte, parts ...string) []byte {
	for _, part := range parts {
		for label := range strings.SplitSeq(strings.TrimSuffix(part, "."), ".") {
			dst = append(append(dst, byte(len(label))), label...)
		}
	}
	return append(dst, 0)
}
