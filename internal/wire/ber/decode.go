package ber

import (
	"errors"
	"fmt"
	"math"
)

// ErrShort means that the data ends inside an element.
var ErrShort = errors.New("an element is cut short")

// Header reads the tag and length at the start of data, and says how many
// bytes they took. Lengths need not be minimal: real clients pad them.
func Header[Bytes string | []byte](data Bytes) (tag byte, length, size int, err error) {
	if len(data) < 2 {
		return 0, 0, 0, ErrShort
	}
	tag, length = data[0], int(data[1])
	if length < 0x80 {
		return tag, length, 2, nil
	}
	size = 2 + length&0x7f
	if size == 2 || size > 10 {
		return 0, 0, 0, errors.New("a length is indefinite or longer than 8 bytes")
	}
	if len(data) < size {
		return 0, 0, 0, ErrShort
	}
	length = 0
	for i := 2; i < size; i++ {
		if length > math.MaxInt>>9 {
			return 0, 0, 0, errors.New("a length is out of range")
		}
		length = length<<8 | int(data[i])
	}
	return tag, length, size, nil
}

// Cut splits off the content of the first element of data, which must be
// known to be well formed.
func Cut(data string) (content, rest string) {
	start, end := 2, 2+int(data[1])
	if data[1] >= 0x80 { // a loop instead of a call, so that Cut is inlined
		start, end = end-0x80, 0
		for _, octet := range []byte(data[2:start]) {
			end = end<<8 | int(octet)
		}
		end += start
	}
	return data[start:end], data[end:]
}

// Decoder reads consecutive elements. The first fault is kept in the error
// given to NewDecoder, and from then on every read returns a zero value, so
// callers check once, at the end.
type Decoder struct {
	rest  string
	fault *error
}

// NewDecoder returns a Decoder of data that reports to fault.
func NewDecoder(data string, fault *error) Decoder { return Decoder{data, fault} }

// Fail records err, unless there is a fault already.
func (d *Decoder) Fail(err error) {
	if *d.fault == nil {
		*d.fault = err
	}
}

// More reports whether there is another element to read.
func (d *Decoder) More() bool { return d.rest != "" && *d.fault == nil }

// Peek returns the next element's tag, or 0 if there is none.
func (d *Decoder) Peek() byte {
	if !d.More() {
		return 0
	}
	return d.rest[0]
}

// Rest returns what has not been read.
func (d *Decoder) Rest() string { return d.rest }

// String reads the content of an element with the given tag.
func (d *Decoder) String(tag byte) string {
	if *d.fault != nil {
		return ""
	}
	if rest := d.rest; len(rest) > 1 && rest[0] == tag && rest[1] < 0x80 && int(rest[1]) <= len(rest)-2 { // as nearly all are
		d.rest = rest[2+int(rest[1]):]
		return rest[2 : 2+int(rest[1])]
	}
	found, length, size, err := Header(d.rest)
	switch {
	case err != nil:
		d.Fail(err)
	case found != tag:
		d.Fail(fmt.Errorf("found tag %#02x where %#02x belongs", found, tag))
	case length > len(d.rest)-size:
		d.Fail(ErrShort)
	default:
		content := d.rest[size : size+length]
		d.rest = d.rest[size+length:]
		return content
	}
	return ""
}

// Optional reads an element if it has the given tag.
func (d *Decoder) Optional(tag byte) (content string, present bool) {
	if d.Peek() != tag {
		return "", false
	}
	return d.String(tag), true
}

// Enter reads a constructed element and returns a Decoder of its content.
func (d *Decoder) Enter(tag byte) Decoder { return Decoder{d.String(tag), d.fault} }

// Strings reads a constructed element made of octet strings.
func (d *Decoder) Strings(tag byte) []string {
	var values []string
	for list := d.Enter(tag); list.More(); {
		values = append(values, list.String(OctetString))
	}
	return values
}

// Int reads an integer of up to 64 bits.
func (d *Decoder) Int(tag byte) int64 {
	content := d.String(tag)
	if content == "" || len(content) > 8 {
		d.Fail(errors.New("an integer is empty or longer than 8 bytes"))
		return 0
	}
	value := int64(int8(content[0]))
	for i := 1; i < len(content); i++ {
		value = value<<8 | int64(content[i])
	}
	return value
}

// Bool reads a boolean. Any byte but zero is true: real clients send 01.
func (d *Decoder) Bool(tag byte) bool {
	content := d.String(tag)
	if len(content) != 1 {
		d.Fail(errors.New("a boolean is not one byte long"))
		return false
	}
	return content[0] != 0
}
