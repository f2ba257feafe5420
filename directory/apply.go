package directory

import (
	"context"
	"strconv"
	"time"

	"example.com/muster/internal/access"
	"example.com/muster/internal/password"
	"example.com/muster/internal/tree"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// Update is one add, delete, modify or rename.
type Update struct {
	schema.Operation
}

// Outcome says what Apply did.
type Outcome struct {
	// Revision is one in which the updates have taken effect.
	Revision uint64
}

// UpdateError is the refusal of one of Apply's updates.
type UpdateError struct {
	Index int
	Err   error
}

func (e *UpdateError) Error() string { return e.Err.Error() }
func (e *UpdateError) Unwrap() error { return e.Err }

// Apply makes all the updates, in order, or none. When it returns they are
// durable and visible. Once they are queued, ctx no longer stops them.
func (d *Directory) Apply(ctx context.Context, who Identity, updates ...Update) (Outcome, error) {
	if _, err := d.ready(); err != nil {
		return Outcome{}, err
	}
	if who.DN().IsRoot() {
		return Outcome{}, access.ErrAnonymous
	}
	prepared := make([]*update, len(updates))
	for i, u := range updates {
		var err error
		if prepared[i], err = d.prepare(ctx, u, false); err != nil {
			return Outcome{}, &UpdateError{i, err}
		}
	}
	revision, err := d.submit(ctx, who, func(tx *transaction) error {
		for i, u := range prepared {
			if _, err := tx.apply(u); err != nil {
				return &UpdateError{i, err}
			}
		}
		return nil
	})
	return Outcome{Revision: revision}, err
}

// update is an Update with the work done that needs no state, which the one
// writer is then spared.
type update struct {
	Update
	dn schema.DN
	// edits make the new entry of an add, or are the steps of a modify.
	edits []schema.Edit
	// ttl is the entryTtl of an add, or zero.
	ttl time.Duration
	// overwrites lets an add take the place of an entry of the same name.
	overwrites bool
	// newDN is where a rename leads.
	newDN schema.DN
}

// prepare lets an add carry read-only attributes if it is from a dump.
func (d *Directory) prepare(ctx context.Context, request Update, fromDump bool) (u *update, err error) {
	u = &update{Update: request}
	if u.dn, err = d.parseTarget(u.DN); err != nil {
		return nil, err
	}
	switch u.Kind {
	case schema.Add:
		u.edits = make([]schema.Edit, 0, len(u.Attributes))
		for i := 0; err == nil && i < len(u.Attributes); i++ {
			err = d.prepareEdit(ctx, u, schema.Modification{Attribute: u.Attributes[i]}, fromDump)
		}
	case schema.Modify:
		for i := 0; err == nil && i < len(u.Modifications); i++ {
			err = d.prepareEdit(ctx, u, u.Modifications[i], false)
		}
	case schema.Rename:
		u.newDN, err = d.prepareRename(u)
	case schema.Delete:
	}
	return u, err
}

func (d *Directory) parseTarget(text string) (schema.DN, error) {
	dn, err := d.parseDN(text)
	if err == nil && !dn.Within(d.Suffix()) {
		err = result.Errorf(result.UnwillingToPerform, "this server holds only names below %s (--suffix)", d.Suffix())
	}
	return dn, err
}

func (d *Directory) prepareEdit(ctx context.Context, u *update, modification schema.Modification, fromDump bool) error {
	edit, err := d.schema.Resolve(modification)
	if err != nil {
		return err
	}
	switch t := edit.Attribute.Type; {
	case t.Name() == "entryTtl" && u.Kind == schema.Add:
		return u.setTTL(edit.Values)
	case t.Name() == "entryTtl":
		return result.Errorf(result.ConstraintViolation, "entryTtl is changed by the refresh operation, not by a modify")
	case t.ReadOnly() && !fromDump:
		return result.Errorf(result.ConstraintViolation, "%s is kept by the server and cannot be written", t.Name())
	case t.Is("userPassword") && edit.Kind != schema.DeleteValues:
		if err := d.hashPasswords(ctx, edit.Values); err != nil {
			return err
		}
	}
	u.edits = append(u.edits, edit)
	return nil
}

func (u *update) setTTL(values []string) error {
	if len(values) == 1 && u.ttl == 0 {
		if seconds, err := strconv.Atoi(values[0]); err == nil && 1 <= seconds && seconds <= tree.MaxLeaseSeconds {
			u.ttl = time.Duration(seconds) * time.Second
			return nil
		}
	}
	return result.Errorf(result.ConstraintViolation, "entryTtl: %.40q must be one number of seconds from 1 to %d", values, tree.MaxLeaseSeconds)
}

// maxPasswords bounds the hashing that one edit, or one bind, can ask for.
const maxPasswords = 8

func (d *Directory) hashPasswords(ctx context.Context, values []string) (err error) {
	if len(values) > maxPasswords {
		return result.Errorf(result.ConstraintViolation, "userPassword takes at most %d values", maxPasswords)
	}
	for i, value := range values {
		if value == "" {
			return result.Errorf(result.ConstraintViolation, "userPassword cannot be empty")
		}
		if !password.IsHashed(value) {
			if values[i], err = d.passwords.Hash(ctx, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Directory) prepareRename(u *update) (schema.DN, error) {
	rdn, err := d.parseDN(u.NewRDN)
	if err != nil {
		return schema.DN{}, err
	}
	if rdn.Depth() != 1 {
		return schema.DN{}, result.Errorf(result.InvalidDNSyntax, "the new RDN %.200q must be one RDN", u.NewRDN)
	}
	parent := u.dn.Parent()
	if u.NewSuperior != nil {
		if parent, err = d.parseTarget(*u.NewSuperior); err != nil {
			return schema.DN{}, err
		}
	}
	if u.dn.Equal(d.Suffix()) {
		return schema.DN{}, result.Errorf(result.UnwillingToPerform, "the suffix cannot be renamed")
	}
	return rdn.Rebase(schema.DN{}, parent), nil
}
