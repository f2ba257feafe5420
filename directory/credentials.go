package directory

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"example.com/muster/internal/access"
	"example.com/muster/internal/password"
	"example.com/muster/internal/tree"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// maxPasswords bounds the hashing that one edit, or one bind, can ask for.
const maxPasswords = 8

var (
	errManyPasswords = result.Errorf(result.ConstraintViolation, "userPassword takes at most %d values", maxPasswords)
	errEmptyPassword = result.Errorf(result.ConstraintViolation, "userPassword cannot be empty")
)

// hashPasswords replaces the clear values that are to be stored.
func (d *Directory) hashPasswords(ctx context.Context, values []string) (err error) {
	if len(values) > maxPasswords {
		return errManyPasswords
	}
	for i, value := range values {
		if value == "" {
			return errEmptyPassword
		}
		if !password.IsHashed(value) {
			if values[i], err = d.passwords.Hash(ctx, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// findStoredPasswords serves clients that change a password by deleting the
// old one in the clear. Only who may set the password gets to try a value.
func (d *Directory) findStoredPasswords(ctx context.Context, who Identity, u *update) error {
	for _, edit := range u.edits {
		if edit.Kind != schema.DeleteValues || !edit.Attribute.Type.Is("userPassword") {
			continue
		}
		v, node, err := d.find(who, u.DN)
		if err != nil || !v.rights.MaySetPassword(node) || len(edit.Values) > maxPasswords {
			return nil // the write path refuses it
		}
		for i, value := range edit.Values {
			match, err := d.passwords.Match(ctx, node.Values(edit.Attribute.String()).Slice(), value)
			if err != nil {
				return err
			}
			if match != "" {
				edit.Values[i] = match
			}
		}
	}
	return nil
}

// SetPassword replaces an entry's passwords by a new one (RFC 3062). The entry
// is who's own if name is empty. If old is not empty, it must be right.
func (d *Directory) SetPassword(ctx context.Context, who Identity, name, old, replacement string) error {
	self := d.NameOf(who)
	if self.IsRoot() {
		return access.ErrAnonymous
	}
	if name == "" {
		name = self.String()
	}
	if dn, err := d.ParseDN(name); err == nil && dn.Equal(d.admin) {
		return result.Errorf(result.UnwillingToPerform, "the admin's password is in a file; change that and restart the server")
	}
	v, node, err := d.find(who, name)
	switch {
	case err != nil:
		return err
	case !v.rights.MaySetPassword(node):
		return result.Errorf(result.InsufficientAccessRights, "only admins set the passwords of others")
	case replacement == "":
		return errEmptyPassword
	case old != "":
		if _, err := d.Authenticate(ctx, name, old); err != nil {
			return result.Errorf(result.UnwillingToPerform, "the old password is wrong")
		}
	}
	// Hashed here, it is a clear password even if it starts like {SSHA}.
	hashed, err := d.passwords.Hash(ctx, replacement)
	if err != nil {
		return err
	}
	replace := schema.Modification{Kind: schema.ReplaceValues, Attribute: schema.Attribute{Name: "userPassword", Values: []string{hashed}}}
	_, err = d.Apply(ctx, who, Update{Operation: schema.Operation{Kind: schema.Modify, DN: name, Modifications: []schema.Modification{replace}}})
	return err
}

var tsigAlgorithms = []string{"hmac-sha1", "hmac-sha224", "hmac-sha256", "hmac-sha384", "hmac-sha512"}

// checkCredentials never quotes a secret.
func checkCredentials(t *tree.Tree, draft *schema.Draft) error {
	for _, part := range draft.DN.RDN() {
		if access.IsSecret(t.Schema.AttributeType(part.Name)) {
			return result.Errorf(result.NamingViolation, "%s is secret and cannot name an entry", part.Name)
		}
	}
	if len(draft.Values("userPassword")) > maxPasswords {
		return errManyPasswords
	}
	for _, key := range draft.Values("musterTsigKey") {
		algorithm, encoded, _ := strings.Cut(key, ":")
		secret, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(secret) == 0 || !slices.Contains(tsigAlgorithms, algorithm) || draft.First("uid") == "" {
			return result.Errorf(result.ConstraintViolation, "musterTsigKey must be like hmac-sha256:BASE64, on an entry whose uid names the key")
		}
	}
	for _, claim := range tree.Claims(draft.Values) {
		if holder := t.Holder(claim); holder != nil && !holder.DN.Equal(draft.DN) {
			return result.Errorf(result.ConstraintViolation, "%s: %.200q must be unique as a principal or a key's name, but %s has it",
				claim.Attribute, claim.Value, holder.DN)
		}
	}
	return nil
}
