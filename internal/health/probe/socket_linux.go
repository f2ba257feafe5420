package probe

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
)

const (
	// napGrain is shared by all probes, so that one waking serves many.
	napGrain = 5 * time.Millisecond
	// napRoom is the time that must be left for a nap, which so takes at most a hundredth.
	napRoom = 100 * napGrain
)

// socket is a connection for one goroutine, and for one request at most. It naps
// once for the handshake and once for the answer. Only a peer that takes
// longer is left to Go's poller, which wakes a thread for each event.
type socket struct {
	fd     int
	within limit
	// polled owns fd, once it is set.
	polled       *os.File
	unwatch      func() bool
	hasJustAsked bool
}

// connectBriefly returns a socket, unless the address has a zone, which package net must look up.
func connectBriefly(to netip.AddrPort, opening, use limit) (io.ReadWriteCloser, error) {
	if to.Addr().Zone() != "" {
		return connect(to, opening, use)
	}
	if time.Until(opening.deadline) <= 0 || opening.ctx.Err() != nil {
		return nil, os.ErrDeadlineExceeded
	}
	family, peer := sockaddrOf(to)
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Err: err}
	}
	s := &socket{fd: fd, within: opening}
	if err := s.connect(peer); err != nil {
		_ = s.Close()
		return nil, &net.OpError{Op: "dial", Err: err}
	}
	if s.within = use; s.polled != nil {
		s.unwatch()
		_ = s.watch() // the poller has had room for it
	}
	return s, nil
}

func sockaddrOf(to netip.AddrPort) (family int, _ syscall.Sockaddr) {
	if to.Addr().Is4() {
		return syscall.AF_INET, &syscall.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	return syscall.AF_INET6, &syscall.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
}

func (s *socket) connect(peer syscall.Sockaddr) error {
	// The handshake's last ACK then goes with the request or the FIN, which saves a packet.
	s.setOption(syscall.TCP_QUICKACK, 0)
	var err error
	isSettled := func(uintptr) bool {
		err = syscall.Connect(s.fd, peer)
		return !errors.Is(err, syscall.EINPROGRESS) && !errors.Is(err, syscall.EALREADY)
	}
	// The first call starts the handshake, and later ones tell how it stands. A peer on this host needs no nap.
	if isDone := isSettled(0) || isSettled(0) || s.nap() && isSettled(0); !isDone { //nolint:staticcheck // the calls differ in their effect
		if err := s.poll(); err != nil {
			return err
		}
		raw, _ := s.polled.SyscallConn()
		if err := raw.Write(isSettled); err != nil {
			return err
		}
	}
	if err == nil && s.isItsOwnPeer(peer) {
		return syscall.ECONNREFUSED
	}
	return err
}

// isItsOwnPeer happens when nobody listens on a local port, and the kernel picks it as the source.
func (s *socket) isItsOwnPeer(peer syscall.Sockaddr) bool {
	own, _ := syscall.Getsockname(s.fd)
	return addrPortOf(own) == addrPortOf(peer)
}

func addrPortOf(address syscall.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *syscall.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *syscall.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr), uint16(a.Port))
	}
	return netip.AddrPort{}
}

func (s *socket) Write(request []byte) (int, error) {
	n, err := syscall.Write(s.fd, request)
	if err != nil && !errors.Is(err, syscall.EAGAIN) {
		return 0, err
	}
	// A peer may hold back the rest of its answer until the start is acknowledged.
	s.setOption(syscall.TCP_QUICKACK, 1)
	if n = max(n, 0); n == len(request) {
		s.hasJustAsked = true
		return n, nil
	}
	s.setOption(syscall.TCP_NODELAY, 1)
	if err := s.poll(); err != nil {
		return n, err
	}
	rest, err := s.polled.Write(request[n:])
	return n + rest, err
}

func (s *socket) Read(into []byte) (int, error) {
	if s.polled != nil {
		return s.polled.Read(into)
	}
	if s.hasJustAsked {
		s.hasJustAsked = false
		s.nap()
	}
	switch n, err := syscall.Read(s.fd, into); {
	case errors.Is(err, syscall.EAGAIN):
		if err := s.poll(); err != nil {
			return 0, err
		}
		return s.polled.Read(into)
	case err != nil:
		return 0, err
	case n == 0 && len(into) > 0:
		return 0, io.EOF
	default:
		return n, nil
	}
}

func (s *socket) Close() error {
	if s.polled == nil {
		return syscall.Close(s.fd)
	}
	s.unwatch()
	return s.polled.Close()
}

// nap sleeps to the end of the grain, and reports whether there was time to.
func (s *socket) nap() bool {
	now := time.Now()
	if s.within.deadline.Sub(now) < napRoom {
		return false
	}
	time.Sleep(napGrain - time.Duration(now.UnixNano())%napGrain)
	return true
}

// poll hands the socket to Go's poller.
func (s *socket) poll() error {
	if s.polled != nil {
		return nil
	}
	s.polled = os.NewFile(uintptr(s.fd), "")
	if errors.Is(s.watch(), os.ErrNoDeadline) {
		return syscall.ENOMEM // NewFile hides that the poller had no room
	}
	return nil
}

// watch ends the poller's waits at the limit. A cancellation must not close fd, whose number is still in use here.
func (s *socket) watch() error {
	err := s.polled.SetDeadline(s.within.deadline)
	s.unwatch = context.AfterFunc(s.within.ctx, func() { _ = s.polled.SetDeadline(time.Unix(1, 0)) })
	return err
}

// setOption is for options that only save time.
func (s *socket) setOption(name, value int) {
	_ = syscall.SetsockoptInt(s.fd, syscall.IPPROTO_TCP, name, value)
}
