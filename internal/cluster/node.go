package cluster

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"example.com/muster/internal/db"
	"example.com/muster/internal/db/consensus"
	"example.com/muster/internal/util/version"
)

// Node is one member of a cluster, or a server on its way to becoming one.
type Node struct {
	// These do not change after New.
	config Config
	member consensus.Member
	link   *link
	calls  clients
	// attributes sums up the names in the schema.
	attributes string
	version    string
	// moves has, by name, a place for each other node of --peers.
	moves map[string]*atomic.Pointer[Move]

	// ctx ends with Close, or with a fault that the node cannot get over.
	ctx     context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup

	// id is that of the cluster; empty until the node is a member.
	id         atomic.Pointer[string]
	password   atomic.Pointer[string]
	waiting    atomic.Pointer[string]
	leadership atomic.Pointer[leadership]
	// joining is set from a start without data until the node has its vote, through any restarts.
	joining atomic.Bool
	// hidden is set while the node does not serve because of that.
	hidden atomic.Bool
	// engine is nil until Raft runs.
	engine    atomic.Pointer[engine]
	snapshots *snapshots // set before Raft starts
	// membership orders the changes of Raft's configuration.
	membership sync.Mutex
	// leading makes a term in which this node leads wait for the tasks of its last.
	leading sync.Mutex
}

// engine is Raft with what it runs on.
type engine struct {
	*raft.Raft
	transport *transport
	log       *logStore
	// nudge asks for heartbeats to be sent now.
	nudge chan struct{}
}

var errClosed = errors.New("the node was closed")

// New joins the directory, which has not started, to a node that Start then runs.
func New(dir *db.Directory, config Config) (*Node, error) {
	security, err := securityOf(config.Secret)
	if err != nil {
		return nil, err
	}
	id, err := os.ReadFile(idPath(config.Dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	n := &Node{config: config, link: &link{name: config.Self.Name, security: security, timeout: 6 * config.ElectionTimeout}}
	n.ctx, n.fail = context.WithCancelCause(context.Background())
	n.calls = clients{link: n.link, byPeer: map[Peer]*client{}}
	n.id.Store(new(string(id)))
	_, err = os.Stat(joiningPath(config.Dir))
	n.joining.Store(!config.HasData || n.IsMember() && err == nil)
	n.waiting.Store(new(""))
	n.leadership.Store(newLeadership(n.ctx, Peer{}, 0))
	n.member = dir.Join(n)
	n.attributes, n.version = digest(n.member.Attributes()...), version.String()
	n.moves = map[string]*atomic.Pointer[Move]{}
	for _, peer := range config.otherPeers() {
		n.moves[peer.Name] = new(atomic.Pointer[Move])
	}
	return n, nil
}

// IsMember implements consensus.Cluster.
func (n *Node) IsMember() bool { return *n.id.Load() != "" }

// Start returns once the node's own data, if it has any, is loaded. It does not wait for other nodes.
func (n *Node) Start(ctx context.Context) error {
	n.hide(n.joining.Load())
	if n.config.HasData {
		if err := n.start(ctx); err != nil {
			return err
		}
	}
	if n.IsMember() {
		if err := n.startRaft(ctx); err != nil {
			return err
		}
	}
	n.running.Go(func() { n.listen(n.ctx, n.callServer()) })
	n.running.Go(func() {
		if !n.IsMember() {
			if err := n.joinOrBootstrap(n.ctx); err != nil {
				n.fail(err)
				return
			}
		}
		n.running.Go(n.keepContact)
		n.running.Go(n.followPurges)
		for _, peer := range n.config.otherPeers() {
			n.running.Go(func() { n.track(peer) })
		}
		n.followLeaders()
	})
	return nil
}

func (n *Node) hide(hidden bool) {
	n.hidden.Store(hidden)
	n.member.Hide(hidden)
}

func (n *Node) start(ctx context.Context) error {
	password, err := n.config.Password("")
	if err != nil {
		return err
	}
	n.password.Store(&password)
	return n.config.Start(ctx, password)
}

// Failed is closed when the node has stopped working. Err then says why.
func (n *Node) Failed() <-chan struct{} { return n.ctx.Done() }

// Err is nil unless the node has failed.
func (n *Node) Err() error {
	if err := context.Cause(n.ctx); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// keptEntries is how far a node may fall behind before it needs a snapshot.
var keptEntries uint64 = 4096

func (n *Node) raftConfig() *raft.Config {
	c, timeout := raft.DefaultConfig(), n.config.ElectionTimeout
	c.LocalID, c.Logger = raft.ServerID(n.config.Self.Name), raftLogger(n.config.Logger)
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = timeout, timeout, timeout
	c.CommitTimeout = 5 * time.Millisecond // after which a follower learns of the last commit, and its client reads its write
	c.MaxAppendEntries, c.TrailingLogs = 16, keptEntries
	c.SnapshotThreshold, c.SnapshotInterval = keptEntries/4, 4*timeout
	c.NoSnapshotRestoreOnStart, c.ShutdownOnRemove, c.NoLegacyTelemetry = true, false, true
	return c
}

func (n *Node) startRaft(ctx context.Context) (err error) {
	if err := n.openSnapshots(); err != nil {
		return err
	}
	e, config := &engine{nudge: make(chan struct{}, 1)}, n.raftConfig()
	if e.log, err = n.openOwnLog(); err != nil {
		return err
	}
	if err := n.finishInstall(ctx); err != nil {
		return errors.Join(err, e.log.Close())
	}
	e.transport = &transport{isFollower: n.hasFollower, locate: n.locate, acks: map[raft.ServerID]ack{}, told: map[raft.ServerID]commitNotice{}, answered: make(chan struct{})}
	e.transport.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: n.link.openStream(*n.id.Load(), n.config.ownAddress()), Logger: config.Logger, Timeout: n.link.timeout,
		MaxPool: 3, MaxRPCsInFlight: 1, MsgpackUseNewTimeFormat: true, // one batch is under way at a time
	})
	if e.Raft, err = raft.NewRaft(config, &fsm{Node: n}, e.log, e.log, n.snapshots, e.transport); err != nil {
		return errors.Join(err, e.transport.Close(), e.log.Close())
	}
	n.engine.Store(e)
	return nil
}

// hasFollower reports whether this node, as the leader of term, still has that follower.
func (n *Node) hasFollower(id raft.ServerID, address raft.ServerAddress, term uint64) bool {
	e := n.engine.Load()
	return e != nil && n.ctx.Err() == nil && e.leads(term) && slices.ContainsFunc(e.servers(), func(s raft.Server) bool { return s.ID == id && s.Address == address })
}

func (e *engine) leads(term uint64) bool { return e.State() == raft.Leader && e.CurrentTerm() == term }

func (e *engine) servers() []raft.Server { return e.GetConfiguration().Configuration().Servers }

// Close hands the lead to another node if it has it, and stops. The directory is closed after it.
func (n *Node) Close() error {
	if e := n.engine.Load(); e != nil && n.ctx.Err() == nil && e.State() == raft.Leader {
		n.handOver(e)
	}
	n.fail(errClosed)
	n.running.Wait()
	return n.stopRaft()
}

func (n *Node) stopRaft() error {
	e := n.engine.Load()
	if e == nil {
		return nil
	}
	return errors.Join(e.transport.Close(), e.Shutdown().Error(), e.log.Close())
}
