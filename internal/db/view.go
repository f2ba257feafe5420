package db

import (
	"cmp"

	"example.com/muster/internal/auth/access"
	"example.com/muster/internal/db/tree"
	"example.com/muster/result"
	"example.com/muster/schema"
)

// View is one state of the tree as one client sees it.
type View struct {
	Directory *Directory
	// Snapshot holds Tree. It is nil while that is a transaction's.
	Snapshot *Snapshot
	Tree     *tree.Tree
	Rights   *access.Rights
	// tx is set while the tree is a transaction's, whose leases have not begun.
	tx *transaction
}

func (d *Directory) viewOf(snapshot *Snapshot, who Identity) View {
	return View{Directory: d, Snapshot: snapshot, Tree: snapshot.tree, Rights: d.rights(snapshot.tree, who)}
}

// find returns the reader's view of the latest state, and one entry in it.
func (d *Directory) find(who Identity, name string) (View, *tree.Node, error) {
	snapshot, err := d.Latest()
	if err != nil {
		return View{}, nil, err
	}
	v := d.viewOf(snapshot, who)
	node, err := v.find(name)
	return v, node, err
}

func (v View) find(name string) (*tree.Node, error) {
	if node := v.Tree.Named(name); node != nil && cmp.Or(v.Rights.CheckPassword(), v.Directory.checkDNLength(name)) == nil && v.Rights.MayRead(node) {
		return node, nil
	}
	dn, err := v.Directory.ParseDN(name)
	if err = cmp.Or(v.Rights.CheckPassword(), err); err != nil {
		return nil, err
	}
	return v.Rights.Find(dn)
}

// hiddenIn is nil for an entry without secrets, which is then sent as it is stored.
func (v View) hiddenIn(node *tree.Node) schema.Hidden {
	if hidden := v.Rights.Hidden(); hidden != nil && node.HasAny(v.Directory.computed.secrets) {
		return hidden
	}
	return nil
}

// visible returns the stored entry, less what the reader may not see.
func (v View) visible(node *tree.Node) schema.Entry {
	shown := v.Rights.Visible(node)
	if hidden := v.hiddenIn(node); hidden != nil {
		return v.Tree.Schema.Select([]string{"*", "+"}, false).Apply(shown, hidden)
	}
	return shown
}

// whole is visible with the usual computed attributes.
func (v View) whole(node *tree.Node) schema.Entry {
	return v.complete(node, v.visible(node), v.Directory.computed.usual)
}

// testable is visible with all that a filter or a compare can ask about.
func (v View) testable(node *tree.Node) schema.Entry {
	return v.complete(node, v.visible(node), 1<<len(computedAttributes)-1)
}

// assert is RFC 4528. A nil assertion holds.
func (v View) assert(node *tree.Node, assertion *schema.Filter) error {
	if assertion != nil && !v.Tree.Schema.Compile(*assertion, v.Rights.Hidden()).Match(v.testable(node)) {
		return result.Errorf(result.AssertionFailed, "%s does not match the assertion", node.DN)
	}
	return nil
}

// read is RFC 4527. It returns nil if nothing was asked for, or may be read.
func (v View) read(node *tree.Node, wanted *Read) *schema.Entry {
	if wanted == nil || node == nil || !v.Rights.MayRead(node) {
		return nil
	}
	return new(v.Tree.Schema.Select(wanted.Attributes, false).Apply(v.whole(node), nil))
}

// Reader follows a client's view of the latest state, so that a right taken
// away ends at once for a read that is under way. One goroutine uses it.
type Reader struct {
	View
	who Identity
	// seesSecrets is whether a search was compiled to match and return them.
	seesSecrets bool
}

// Reader starts at the latest state.
func (d *Directory) Reader(who Identity) (*Reader, error) {
	snapshot, err := d.Latest()
	if err != nil {
		return nil, err
	}
	return &Reader{View: d.viewOf(snapshot, who), who: who}, nil
}

// Refresh moves on to the latest state, and fails if the client may not go on reading there.
func (r *Reader) Refresh() error {
	latest := r.Directory.Snapshot()
	if latest == nil { // as on a replica whose cluster has left its provider
		return errLoading
	}
	if latest != r.Snapshot {
		r.View = r.Directory.viewOf(latest, r.who)
	}
	if r.seesSecrets && !r.Rights.ReadsAll() {
		return result.Errorf(result.InsufficientAccessRights, "the rights that this search started with were taken away")
	}
	return r.Rights.CheckPassword()
}
