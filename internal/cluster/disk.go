package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	bolt "go.etcd.io/bbolt"

	"example.com/muster/internal/db/disk"
)

func raftDir(data string) string     { return filepath.Join(data, "raft") }
func idPath(data string) string      { return filepath.Join(raftDir(data), "cluster-id") }
func logPath(data string) string     { return filepath.Join(raftDir(data), "log.db") }
func journalPath(data string) string { return filepath.Join(raftDir(data), "log.journal") }

// joiningPath is a file that is there from a node's admission until it has its vote.
// The configuration in its log cannot tell: that may be from before the vote was taken.
func joiningPath(data string) string { return filepath.Join(raftDir(data), "joining") }

// IsMember reports whether a data directory belongs to a cluster.
func IsMember(data string) bool {
	_, err := os.Stat(idPath(data))
	return err == nil
}

func (n *Node) openSnapshots() error {
	if err := os.MkdirAll(raftDir(n.config.Dir), 0o700); err != nil {
		return err
	}
	files, err := raft.NewFileSnapshotStoreWithLogger(raftDir(n.config.Dir), 1, raftLogger(n.config.Logger))
	n.snapshots = &snapshots{FileSnapshotStore: files, node: n}
	return err
}

// ownerKey holds, beside Raft's term and vote, the name of the node that gave them.
var ownerKey = []byte("MusterNode")

func logOptions() *bolt.Options {
	return &bolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bolt.FreelistMapType}
}

func (n *Node) openLog() (*raftboltdb.BoltStore, error) {
	log, err := raftboltdb.New(raftboltdb.Options{
		Path: logPath(n.config.Dir), MsgpackUseNewTimeFormat: true, BoltOptions: logOptions(),
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the cluster's log: %w", err)
	}
	return log, nil
}

// openOwnLog refuses to go on with an empty log or another node's, either of
// which may lack what this node has acknowledged.
func (n *Node) openOwnLog() (*logStore, error) {
	if info, err := os.Stat(logPath(n.config.Dir)); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil, fmt.Errorf("the cluster's log in %s is lost: empty that directory, and the node joins again", n.config.Dir)
	}
	if err := disk.RewriteHeaders(logPath(n.config.Dir)); err != nil {
		return nil, err
	}
	log, err := n.openLog()
	if err != nil {
		return nil, err
	}
	if owner, err := log.Get(ownerKey); err == nil && string(owner) != n.config.Self.Name {
		return nil, errors.Join(log.Close(), fmt.Errorf("%s belongs to the node %s: give that --node, or empty the directory to join as %s",
			n.config.Dir, owner, n.config.Self.Name))
	}
	own := &logStore{file: log, path: logPath(n.config.Dir), writes: logWrites{fail: n.fail}, journal: disk.Journal{Path: journalPath(n.config.Dir)}}
	if err := own.recover(); err != nil {
		return nil, errors.Join(log.Close(), fmt.Errorf("cannot read the end of the cluster's log: %w; empty %s, and the node joins again", err, n.config.Dir))
	}
	return own, nil
}

// saveID makes the node a member, once all that a member relies on is durable.
func (n *Node) saveID(id string) error {
	log, err := n.openLog()
	if err != nil {
		return err
	}
	if err := errors.Join(log.Set(ownerKey, []byte(n.config.Self.Name)), log.Close()); err != nil {
		return err
	}
	if err := errors.Join(syncDir(raftDir(n.config.Dir)), syncDir(n.config.Dir)); err != nil { // which holds the admin's password
		return err
	}
	if err := renameio.WriteFile(idPath(n.config.Dir), []byte(id), 0o600); err != nil {
		return err
	}
	if err := syncDir(raftDir(n.config.Dir)); err != nil {
		return err
	}
	n.id.Store(&id)
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
