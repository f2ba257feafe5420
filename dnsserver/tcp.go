package dnsserver

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"time"
)

// streamTimeout bounds the wait for a query, and for its reply to be taken
// (RFC 7766 section 6.2.3).
const streamTimeout = 10 * time.Second

// ServeTCP answers on the listener's connections until ctx ends, and then closes them.
func (s *Server) ServeTCP(ctx context.Context, listener net.Listener) {
	s.streams.Serve(ctx, listener)
}

func (s *Server) serveStream(ctx context.Context, conn net.Conn) {
	var (
		in     = bufio.NewReaderSize(conn, 1024)
		r      = responder{server: s}
		prefix [2]byte
		query  []byte
	)
	for conn.SetDeadline(time.Now().Add(streamTimeout)) == nil && ctx.Err() == nil {
		if _, err := io.ReadFull(in, prefix[:]); err != nil {
			return
		}
		length := int(binary.BigEndian.Uint16(prefix[:]))
		query = slices.Grow(query[:0], length)[:length]
		if _, err := io.ReadFull(in, query); err != nil {
			return
		}
		reply := r.respond(query, true)
		if reply == nil {
			return
		}
		binary.BigEndian.PutUint16(prefix[:], uint16(len(reply)))
		if _, err := (&net.Buffers{prefix[:], reply}).WriteTo(conn); err != nil {
			return
		}
	}
}
