package directory

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"

	"example.com/muster/internal/access"
	"example.com/muster/internal/tree"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// Identity is who makes a request. The zero Identity is anonymous. It carries
// no rights: those are looked up for each request.
type Identity struct{ subject access.Subject }

// DN returns the name that the identity had when it was authenticated; the
// root if it is anonymous.
func (i Identity) DN() schema.DN { return i.subject.DN }

// Admin returns the superuser.
func (d *Directory) Admin() Identity {
	return Identity{access.Subject{DN: d.admin, Superuser: true}}
}

func (d *Directory) rights(t *tree.Tree, who Identity) *access.Rights {
	return access.For(t, who.subject, d.config.Anonymous)
}

// errCredentials does not say whether the name or the password was wrong.
var errCredentials = result.Errorf(result.InvalidCredentials, "wrong name or password")

// Authenticate checks a password: the superuser's, or an entry's userPassword.
func (d *Directory) Authenticate(ctx context.Context, name, password string) (Identity, error) {
	snapshot, err := d.ready()
	if err != nil {
		return Identity{}, err
	}
	dn, err := d.parseDN(name)
	if err != nil {
		return Identity{}, err
	}
	if dn.Equal(d.admin) {
		given, wanted := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(d.adminPassword))
		if password == "" || subtle.ConstantTimeCompare(given[:], wanted[:]) != 1 {
			return Identity{}, errCredentials
		}
		return d.Admin(), nil
	}
	account := snapshot.tree.Get(dn)
	if account == nil {
		return Identity{}, errCredentials
	}
	ok, err := d.passwords.Verify(ctx, account.Values("userPassword").Slice(), password)
	if err != nil {
		return Identity{}, err
	}
	if !ok {
		return Identity{}, errCredentials
	}
	return Identity{access.Subject{DN: account.DN, ID: account.ID}}, nil
}
