// Package ldapwire is the encoding of LDAP's messages (RFC 4511 section 4), controls and
// extended operations, Muster's own among them. It touches no sockets.
//
// A server decodes a Message, whose strings share the request's memory, and appends its
// responses to a buffer. Limits on a filter hold while it is read, before it takes memory.
// The Encode functions are the clients' side: they allocate, and return strings.
package ldapwire

import (
	"errors"
	"fmt"
	"math"

	"example.com/muster/internal/wire/ber"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// Kind is the tag of a request.
type Kind byte

const constructed = Kind(ber.Application | ber.Constructed)

// The requests of RFC 4511.
const (
	Bind     = constructed | 0
	Unbind   = Kind(ber.Application) | 2
	Search   = constructed | 3
	Modify   = constructed | 6
	Add      = constructed | 8
	Delete   = Kind(ber.Application) | 10
	Rename   = constructed | 12
	Compare  = constructed | 14
	Abandon  = Kind(ber.Application) | 16
	Extended = constructed | 23
)

var kindNames = [256]string{
	Bind: "bind", Unbind: "unbind", Search: "search", Modify: "modify", Add: "add", Delete: "delete",
	Rename: "rename", Compare: "compare", Abandon: "abandon", Extended: "extended",
}

func (k Kind) String() string { return kindNames[k] }

// HasResponse reports whether k is a request that the server answers.
func (k Kind) HasResponse() bool { return k != Unbind && k != Abandon && k.String() != "" }

// Message is a request. Of the fields after Controls, Kind says which is set.
type Message struct {
	ID       int32
	Kind     Kind
	Controls []Control

	Bind      *BindRequest
	Search    *SearchRequest
	Update    *schema.Operation // Add, Delete, Modify and Rename
	Compare   *CompareRequest
	Extended  *ExtendedRequest
	AbandonID int32

	// These spare a search two allocations.
	search SearchRequest
	fault  error
}

// BindRequest is a simple bind, or a SASL one if Mechanism is set.
type BindRequest struct {
	Version     int64
	Name        string
	Mechanism   string
	Credentials string
}

// SearchRequest is a search. Aliases are never followed, so it omits that choice.
type SearchRequest struct {
	Base                 string
	Scope                schema.Scope
	SizeLimit, TimeLimit int
	TypesOnly            bool
	Filter               schema.Filter
	Attributes           []string
}

// CompareRequest is a compare.
type CompareRequest struct{ DN, Attribute, Value string }

// ExtendedRequest is an extended operation.
type ExtendedRequest struct{ OID, Value string }

// Decode reads the content of an LDAPMessage into a zero Message. A *result.Error
// refuses just this request, whose ID and Kind are then set. After any other error
// the connection must end (RFC 4511 section 4.1.1).
func (m *Message) Decode(content string, limits schema.FilterLimits) error {
	d := ber.NewDecoder(content, &m.fault)
	m.ID, m.Kind = int32(decodeCount(&d, ber.Integer)), Kind(d.Peek())
	if m.ID == 0 {
		return errors.New("a request's message ID must be from 1 to 2147483647")
	}
	m.decodeRequest(&d, limits)
	for d.More() {
		if tag := d.Peek(); tag != controlsTag {
			d.String(tag) // unknown trailing components are ignored (RFC 4511 section 4)
		} else if m.Controls == nil {
			m.Controls = decodeControls(&d)
		} else {
			d.Fail(errors.New("a request has two lists of controls"))
		}
	}
	return m.fault
}

// Identify reads the ID and kind of a request from its first bytes.
func Identify(start string) (id int32, kind Kind) {
	var fault error
	d := ber.NewDecoder(start, &fault)
	return int32(decodeCount(&d, ber.Integer)), Kind(d.Peek())
}

// decodeCount reads an INTEGER (0 .. maxInt).
func decodeCount(d *ber.Decoder, tag byte) int {
	value := d.Int(tag)
	if value < 0 || value > math.MaxInt32 {
		d.Fail(result.Errorf(result.ProtocolError, "the number %d is out of range", value))
		return 0
	}
	return int(value)
}

func (m *Message) decodeRequest(d *ber.Decoder, limits schema.FilterLimits) {
	tag := byte(m.Kind)
	switch m.Kind {
	case Bind:
		m.Bind = decodeBind(d.Enter(tag))
	case Unbind:
		d.String(tag)
	case Search:
		m.search, m.Search = decodeSearch(d.Enter(tag), limits), &m.search
	case Add:
		m.Update = decodeAdd(d.Enter(tag))
	case Delete:
		m.Update = &schema.Operation{Kind: schema.Delete, DN: d.String(tag)}
	case Modify:
		m.Update = decodeModify(d.Enter(tag))
	case Rename:
		m.Update = decodeRename(d.Enter(tag))
	case Compare:
		body := d.Enter(tag)
		dn, assertion := body.String(ber.OctetString), body.Enter(ber.Sequence)
		m.Compare = &CompareRequest{dn, assertion.String(ber.OctetString), assertion.String(ber.OctetString)}
	case Abandon:
		m.AbandonID = int32(decodeCount(d, tag))
	case Extended:
		body := d.Enter(tag)
		m.Extended = &ExtendedRequest{OID: body.String(ber.Context | 0)}
		m.Extended.Value, _ = body.Optional(ber.Context | 1)
	default:
		d.Fail(fmt.Errorf("the tag %#02x is not that of a request", tag))
	}
}

func decodeBind(d ber.Decoder) *BindRequest {
	const simple, sasl = ber.Context | 0, ber.Context | ber.Constructed | 3
	request := &BindRequest{Version: d.Int(ber.Integer), Name: d.String(ber.OctetString)}
	switch d.Peek() {
	case simple, 0:
		request.Credentials = d.String(simple)
	case sasl:
		credentials := d.Enter(sasl)
		request.Mechanism = credentials.String(ber.OctetString)
		request.Credentials, _ = credentials.Optional(ber.OctetString)
		if request.Mechanism == "" {
			d.Fail(result.Errorf(result.AuthMethodNotSupported, "the SASL mechanism is empty"))
		}
	default:
		d.Fail(result.Errorf(result.AuthMethodNotSupported, "a bind must be simple or SASL"))
	}
	return request
}

func decodeSearch(d ber.Decoder, limits schema.FilterLimits) SearchRequest {
	request := SearchRequest{Base: d.String(ber.OctetString), Scope: schema.Scope(decodeCount(&d, ber.Enumerated))}
	if dereference := decodeCount(&d, ber.Enumerated); dereference > 3 || request.Scope > schema.Subordinates {
		d.Fail(result.Errorf(result.ProtocolError, "the search's scope or alias policy is unknown"))
	}
	request.SizeLimit, request.TimeLimit = decodeCount(&d, ber.Integer), decodeCount(&d, ber.Integer)
	request.TypesOnly = d.Bool(ber.Boolean)
	request.Filter = (&filterDecoder{limits: limits}).decode(&d, 1)
	request.Attributes = d.Strings(ber.Sequence)
	return request
}

func decodeAttribute(d *ber.Decoder) schema.Attribute {
	body := d.Enter(ber.Sequence)
	return schema.Attribute{Name: body.String(ber.OctetString), Values: body.Strings(ber.Set)}
}

func decodeAdd(d ber.Decoder) *schema.Operation {
	operation := &schema.Operation{Kind: schema.Add, DN: d.String(ber.OctetString)}
	attributes := make([]schema.Attribute, 0, 16)
	for list := d.Enter(ber.Sequence); list.More(); {
		attributes = append(attributes, decodeAttribute(&list))
	}
	operation.Attributes = append(operation.Attributes, attributes...)
	return operation
}

func decodeModify(d ber.Decoder) *schema.Operation {
	operation := &schema.Operation{Kind: schema.Modify, DN: d.String(ber.OctetString)}
	for list := d.Enter(ber.Sequence); list.More(); {
		change := list.Enter(ber.Sequence)
		kind := schema.ModificationKind(decodeCount(&change, ber.Enumerated))
		operation.Modifications = append(operation.Modifications, schema.Modification{Kind: kind, Attribute: decodeAttribute(&change)})
	}
	return operation
}

func decodeRename(d ber.Decoder) *schema.Operation {
	operation := &schema.Operation{
		Kind: schema.Rename, DN: d.String(ber.OctetString),
		NewRDN: d.String(ber.OctetString), DeleteOldRDN: d.Bool(ber.Boolean),
	}
	if superior, present := d.Optional(ber.Context | 0); present {
		operation.NewSuperior = &superior
	}
	return operation
}
