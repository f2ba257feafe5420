package ldapserver

import (
	"time"

	"example.com/muster/internal/ldapwire"
	"example.com/muster/result"
)

type extension struct {
	serve func(*operation) error
	// ordered operations change the connection's state, so they run before the
	// next request is read.
	ordered bool
}

var extensions = map[string]extension{
	ldapwire.WhoAmIOID:           {serve: (*operation).whoAmI},
	ldapwire.RefreshOID:          {serve: (*operation).refresh},
	ldapwire.StartTransactionOID: {serve: (*operation).startTransaction, ordered: true},
	ldapwire.EndTransactionOID:   {serve: (*operation).endTransaction, ordered: true},
}

func serveExtended(op *operation) error {
	found, ok := extensions[op.Extended.OID]
	if !ok { // RFC 4511 section 4.12
		return result.Errorf(result.ProtocolError, "the extended operation %.80q is not supported", op.Extended.OID)
	}
	return found.serve(op)
}

// whoAmI is RFC 4532.
func (op *operation) whoAmI() error {
	if op.response.Value = new(""); !op.who.DN().IsRoot() {
		*op.response.Value = "dn:" + op.who.DN().String()
	}
	return nil
}

// refresh is RFC 2589.
func (op *operation) refresh() error {
	dn, seconds, err := ldapwire.DecodeRefresh(op.Extended.Value)
	if err == nil {
		err = op.conn.directory.Refresh(op.ctx, op.who, dn, time.Duration(seconds)*time.Second)
	}
	if err == nil {
		op.response.OID, op.response.Value = ldapwire.RefreshOID, new(ldapwire.RefreshResponse(seconds))
	}
	return err
}
