// Package dnsserver answers DNS queries about the registry, authoritatively,
// over UDP and TCP. docs/dns.md lists the names.
package dnsserver

import (
	"fmt"
	"log/slog"
	"net/netip"
	"runtime/debug"
	"sync/atomic"
	"time"

	"example.com/muster/directory"
	"example.com/muster/internal/accept"
	"example.com/muster/internal/dnswire"
)

// Config describes the zone and this server's place in it.
type Config struct {
	Zone string
	// Node names this server, NODE.ns.ZONE, and Address is where it is found.
	Node    string
	Address netip.Addr
	// Secondaries are further name servers of the zone.
	Secondaries []string
	// LDAPPort is published at _ldap._tcp.ZONE, unless it is 0.
	LDAPPort uint16
	TTL      time.Duration
	// UDPSize is the largest reply over UDP.
	UDPSize        int
	MaxConnections int
	Logger         *slog.Logger
}

// Fingerprint sums up the settings that shape the zone's content.
func (c Config) Fingerprint() string {
	return fmt.Sprintf("zone=%s node=%s address=%s ns=%s ldap=%d ttl=%s", c.Zone, c.Node, c.Address, c.Secondaries, c.LDAPPort, c.TTL)
}

// Server answers from the directory's latest snapshot.
type Server struct {
	config    Config
	directory *directory.Directory
	zone      *zone
	streams   accept.Pool
	replies   [dnswire.BadVers + 1]atomic.Uint64
}

// New returns a server for a directory that runs under the registry's rules.
func New(dir *directory.Directory, config Config) (*Server, error) {
	z, err := newZone(config)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, directory: dir, zone: z}
	s.streams.Limit, s.streams.Logger, s.streams.Handle = config.MaxConnections, config.Logger, s.serveStream
	return s, nil
}

// Replies returns the number of replies so far, by the name of their code.
func (s *Server) Replies() map[string]uint64 {
	counts := map[string]uint64{}
	for code, name := range map[dnswire.Rcode]string{
		dnswire.NoError: "NOERROR", dnswire.FormErr: "FORMERR", dnswire.ServFail: "SERVFAIL", dnswire.NXDomain: "NXDOMAIN",
		dnswire.NotImp: "NOTIMP", dnswire.Refused: "REFUSED", dnswire.BadVers: "BADVERS",
	} {
		counts[name] = s.replies[code].Load()
	}
	return counts
}

// responder holds the buffers for answering one query at a time.
type responder struct {
	server *Server
	query  dnswire.Query
	reply  dnswire.Reply
}

// respond returns the reply, valid until the next call, or nil for none.
func (r *responder) respond(packet []byte, stream bool) (reply []byte) {
	if !dnswire.IsRequest(packet) {
		return nil
	}
	defer func() {
		if cause := recover(); cause != nil {
			r.server.config.Logger.Error("a DNS query panicked", "cause", cause, "stack", string(debug.Stack()))
			reply = nil
		}
	}()
	code := r.query.Parse(packet)
	r.reply.Start(&r.query, stream, r.server.config.UDPSize)
	if code == dnswire.NoError {
		code = r.server.zone.answer(r.server.directory.Snapshot(), &r.query, &r.reply)
	}
	r.server.replies[code].Add(1)
	return r.reply.Finish(code)
}
