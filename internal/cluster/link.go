package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/rpc"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"example.com/muster/internal/wire/accept"
)

// link is a node's one port, which carries calls and Raft's own traffic. The
// protocol that a connection asks for names the callee and, for Raft, the
// cluster, so that a stale address leads nowhere.
type link struct {
	name     string
	security *tls.Config
	timeout  time.Duration
	// stream is nil until Raft runs.
	stream atomic.Pointer[raftStream]
}

// maxConnections bounds what strangers can hold open until their handshakes time out.
const maxConnections = 1024

func callProtocol(callee string) string { return "muster-call/1/" + callee }

// raftProtocols starts with the one that names the callee. Earlier releases know only the other.
func raftProtocols(cluster, callee string) []string {
	return []string{"muster-raft/2/" + cluster + "/" + callee, "muster-raft/1/" + cluster}
}

func (l *link) dial(ctx context.Context, address string, protocols ...string) (net.Conn, error) {
	security := l.security.Clone()
	security.ServerName, security.NextProtos = l.name+callerDomain, protocols
	conn, err := (&tls.Dialer{NetDialer: &net.Dialer{Timeout: l.timeout}, Config: security}).DialContext(ctx, "tcp", address)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, errors.New("it has another cluster secret")
	case err != nil && strings.Contains(err.Error(), "no application protocol"):
		return nil, errors.New("another node listens at " + address)
	}
	return conn, err
}

// ping returns nil if that node listens at that address. Unlike a call, it dials this node too.
func (l *link) ping(ctx context.Context, peer Peer) error {
	conn, err := l.dial(ctx, peer.Address, callProtocol(peer.Name))
	if err == nil {
		_ = conn.Close() // the handshake was the answer
	}
	return err
}

// securityFor accepts only a caller's first choice: one that names another node must not get in by its second.
func (l *link) securityFor(offered []string, stream *raftStream) *tls.Config {
	security := l.security.Clone()
	security.NextProtos = []string{callProtocol(l.name)}
	if stream != nil && len(offered) > 0 && slices.Contains(raftProtocols(stream.cluster, l.name), offered[0]) {
		security.NextProtos = offered[:1]
	}
	return security
}

func (n *Node) listen(ctx context.Context, calls *rpc.Server) {
	pool := accept.Pool{Limit: maxConnections, Budget: n.config.Budget, Logger: n.config.Logger, Handle: func(ctx context.Context, plain net.Conn, seat *accept.Seat) {
		stream := n.link.stream.Load()
		conn := tls.Server(plain, &tls.Config{SessionTicketsDisabled: true, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			return n.link.securityFor(hello.SupportedProtos, stream), nil
		}})
		handshake, cancel := context.WithTimeout(ctx, n.link.timeout)
		defer cancel()
		switch err := conn.HandshakeContext(handshake); {
		case err != nil:
			n.config.Logger.Debug("refused a connection to the cluster's port", "from", plain.RemoteAddr().String(),
				"claims", strings.TrimSuffix(conn.ConnectionState().ServerName, callerDomain), "error", err)
		case conn.ConnectionState().NegotiatedProtocol == callProtocol(n.link.name):
			seat.Identify(accept.Peer)
			calls.ServeConn(gathering(conn))
		case stream != nil:
			seat.Identify(accept.Peer)
			stream.hand(ctx, conn)
		}
	}}
	pool.Serve(ctx, n.config.Listener)
}

// raftStream is the link as Raft's transport wants it.
type raftStream struct {
	link     *link
	cluster  string
	address  peerAddress
	accepted chan net.Conn
	closing  context.Context
	close    context.CancelFunc
}

func (l *link) openStream(cluster, address string) *raftStream {
	s := &raftStream{link: l, cluster: cluster, address: peerAddress(address), accepted: make(chan net.Conn)}
	s.closing, s.close = context.WithCancel(context.Background())
	l.stream.Store(s)
	return s
}

// hand returns when Raft has done with the connection.
func (s *raftStream) hand(ctx context.Context, conn net.Conn) {
	ended := make(chan struct{})
	select {
	case s.accepted <- &watchedConn{conn, sync.OnceFunc(func() { close(ended) })}:
	case <-s.closing.Done():
	}
	select {
	case <-ended:
	case <-s.closing.Done():
	case <-ctx.Done():
	}
}

func (s *raftStream) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.closing.Done():
		return nil, net.ErrClosed
	}
}

// target is what Dial takes for an address, since Raft's transport does not tell it whom it calls.
func (p Peer) target() raft.ServerAddress { return raft.ServerAddress(p.Name + "=" + p.Address) }

// Dial's connections end with the stream, since Raft waits for them when it stops.
func (s *raftStream) Dial(target raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	name, address, _ := strings.Cut(string(target), "=")
	conn, err := s.link.dial(s.closing, address, raftProtocols(s.cluster, name)...)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(s.closing, func() { _ = conn.Close() })
	return &watchedConn{conn, func() { stop() }}, nil
}

func (s *raftStream) Addr() net.Addr { return s.address }

func (s *raftStream) Close() error {
	s.close()
	return nil
}

type watchedConn struct {
	net.Conn
	closed func()
}

func (c *watchedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// peerAddress may hold a host name.
type peerAddress string

func (peerAddress) Network() string  { return "tcp" }
func (a peerAddress) String() string { return string(a) }
