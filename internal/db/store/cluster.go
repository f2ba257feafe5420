package store

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"time"
)

// Cluster is what the nodes of a cluster agree on beside the entries. It is immutable.
type Cluster struct {
	// Servers are sorted by name.
	Servers []Server `json:"servers"`
	// Attributes are the sorted names of the types that every node knows.
	Attributes []string `json:"attributes"`
}

// Server is a node as DNS shows it.
type Server struct {
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
	DNS     bool       `json:"dns"`
	// LDAPPort is 0 if LDAP is off.
	LDAPPort uint16 `json:"ldapPort"`
}

// Replace puts a backup in the place of the file, which need not exist. Readers
// may go on meanwhile. After an error the store is only good for closing.
func (s *Store) Replace(ctx context.Context, backup io.Reader) error {
	archive, err := openArchive(backup)
	if err != nil {
		return err
	}
	draft := s.path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	defer os.Remove(draft)
	if err := unpack(ctx, archive, draft); err != nil {
		return err
	}
	for s.captures.Load() > 0 { // a backup must not mix two files' histories
		time.Sleep(10 * time.Millisecond)
	}
	if err := s.catchUp(); err != nil { // so that no reader writes to either file
		return err
	}
	if err := s.endLap(); err != nil {
		return err
	}
	if err := s.journal.Remove(); err != nil { // it may hold values that have since been purged
		return err
	}
	next := storeIn(filepath.Dir(s.path), s.lock)
	if err := os.Rename(draft, s.path); err != nil {
		return err
	}
	if err := errors.Join(s.lock.Sync(), next.openFile(false)); err != nil {
		return err
	}
	s.format, s.settings, s.state, s.counts = next.format, next.settings, next.state, next.counts
	s.indexing, s.trimPlan, s.owesFreelist = indexing{}, trimPlan{}, next.owesFreelist
	if old := s.db.Swap(next.db.Load()); old != nil {
		return old.Close()
	}
	return nil
}
