package ldapserver

import (
	"context"
	"io"
	"maps"
	"slices"

	"example.com/muster/result"
	"example.com/muster/schema"
)

// features are the supportedFeatures (RFC 4512 section 5.1.5).
var features = []string{
	"1.3.6.1.1.14",           // increment, RFC 4525
	"1.3.6.1.4.1.4203.1.5.1", // "+", RFC 3673
	"1.3.6.1.4.1.4203.1.5.2", // "@class", RFC 4529
	"1.3.6.1.4.1.4203.1.5.3", // (&) and (|), RFC 4526
	"1.3.6.1.4.1.4203.1.5.4", // language tags, RFC 3866
	"1.3.6.1.4.1.4203.1.5.5", // language ranges, RFC 3866
}

// specialEntry returns the root DSE or the schema, which anyone may read at any time.
func (c *connection) specialEntry(name string) (schema.Entry, bool) {
	const longestSpelling = 40 // spares nearly every search a second parse of its base
	if len(name) > longestSpelling {
		return schema.Entry{}, false
	}
	dn, err := c.directory.Schema().ParseDN(name)
	if err == nil && dn.IsRoot() {
		return c.rootDSE(), true
	}
	return c.subschema, err == nil && dn.Equal(c.subschema.DN)
}

func (c *connection) rootDSE() schema.Entry {
	suffix := c.directory.Suffix().String()
	entry := c.directory.Schema().NewDraft(schema.DN{})
	entry.Set("objectClass", "top")
	entry.Set("namingContexts", suffix)
	entry.Set("dynamicSubtrees", suffix)
	entry.Set("subschemaSubentry", schema.SubschemaDN)
	entry.Set("supportedLDAPVersion", "3")
	entry.Set("supportedControl", slices.Sorted(maps.Keys(controls))...)
	entry.Set("supportedExtension", slices.Sorted(maps.Keys(extensions))...)
	entry.Set("supportedFeatures", features...)
	entry.Set("vendorName", "Muster")
	return entry.Entry()
}

func (op *operation) searchSpecial(r *results, entry schema.Entry) error {
	request, s := op.Search, op.conn.directory.Schema()
	if entry.DN.IsRoot() && request.Scope != schema.BaseObject { // RFC 4512 section 5.1
		return result.Errorf(result.NoSuchObject, "give a search base; this server holds %s", op.conn.directory.Suffix())
	}
	if request.Scope.Contains(entry.DN, entry.DN) && s.Compile(request.Filter, nil).Match(entry) {
		r.held = new(s.Select(request.Attributes, request.TypesOnly).Apply(entry, nil))
	}
	r.next = func(context.Context) (schema.Entry, error) { return schema.Entry{}, io.EOF }
	return nil
}
