package db

import (
	"crypto/hmac"
	"crypto/sha256"
	"sync"

	"example.com/muster/internal/auth/access"
	"example.com/muster/internal/db/tree"
	"example.com/muster/schema"
)

// Identity is who makes a request. The zero Identity is anonymous. It carries
// no rights: those are looked up for each request. Package auth proves one.
type Identity struct{ Subject access.Subject }

// DN returns the name that the identity had when it was authenticated; the
// root if it is anonymous.
func (i Identity) DN() schema.DN { return i.Subject.DN }

// Admin returns the superuser.
func (d *Directory) Admin() Identity {
	return Identity{access.Subject{DN: d.admin, Superuser: true}}
}

func (d *Directory) rights(t *tree.Tree, who Identity) *access.Rights {
	return access.For(t, who.Subject, d.policy.Load())
}

// Suspended returns that of the [access.Policy].
func (d *Directory) Suspended() *sync.Map { return d.policy.Load().Suspended }

// SuperuserAs returns the superuser's rights under an author's name. The caller has
// decided that the author may have done what it does with them.
func SuperuserAs(author schema.DN) Identity {
	return Identity{access.Subject{DN: author, Superuser: true}}
}

// Rights returns an identity's rights in the latest state. While there is none, they are nobody's.
func (d *Directory) Rights(who Identity) *access.Rights {
	if snapshot := d.Snapshot(); snapshot != nil {
		return d.rights(snapshot.tree, who)
	}
	return &access.Rights{}
}

// checkAuthor looks at the author's password once, since the command may change it.
func (tx *transaction) checkAuthor() error {
	if tx.author.Subject.Password == "" {
		return nil
	}
	var rights access.Rights
	err := rights.Reset(tx.tree, tx.author.Subject, tx.directory.policy.Load()).CheckPassword()
	account := tx.tree.ByID(tx.author.Subject.ID)
	tx.author.Subject.IsSecondary = account != nil && !account.Values("userPassword").Contains(tx.author.Subject.Password)
	tx.author.Subject.Password = ""
	return err
}

// Secret returns bytes that only this store and its backups lead to, different
// for each purpose.
func (d *Directory) Secret(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(*d.seed.Load()))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}
