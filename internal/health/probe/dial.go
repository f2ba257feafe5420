package probe

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"
)

// candidates returns the instance's addresses that a check with that host in
// its URI may dial: at least one.
func (t Target) candidates(within limit, uriHost string) ([]netip.Addr, error) {
	own, err := t.ownAddresses(within)
	if err != nil {
		return nil, err
	}
	if named, err := netip.ParseAddr(uriHost); err == nil {
		if !slices.Contains(own, named.Unmap()) {
			return nil, cause(named.WithZone("").String() + " is not an address of the instance")
		}
		own = []netip.Addr{named.Unmap()}
	}
	if t.Allowed == nil {
		return own, nil
	}
	var refusal error
	own = slices.DeleteFunc(own, func(address netip.Addr) bool {
		err := t.Allowed(address)
		refusal = cmp.Or(refusal, err)
		return err != nil
	})
	if len(own) == 0 {
		return nil, cause(refusal.Error())
	}
	return own, nil
}

// ownAddresses sorts them, IPv4 first, so that a resolver's rotation changes no result.
func (t Target) ownAddresses(within limit) (own []netip.Addr, err error) {
	if own = slices.Clone(t.Addresses); len(own) == 0 && t.Host != "" {
		ctx, cancel := within.context()
		defer cancel()
		if own, err = net.DefaultResolver.LookupNetIP(ctx, "ip", t.Host); err != nil {
			return nil, err
		}
	}
	if len(own) == 0 {
		return nil, cause("the instance has no address")
	}
	for i := range own {
		own[i] = own[i].Unmap()
	}
	slices.SortFunc(own, netip.Addr.Compare)
	return own, nil
}

// dial connects to the first address that accepts, and keeps only that one. Each gets
// an equal share of the time that is left, so that a silent one does not hide the next.
func dial[Conn io.Closer](h *hop, within limit, connect connector[Conn]) (none Conn, failure error) {
	for i, address := range h.addresses {
		share := within
		if left := len(h.addresses) - i; left > 1 {
			share.deadline = time.Now().Add(time.Until(within.deadline) / time.Duration(left))
		}
		conn, err := connect(netip.AddrPortFrom(address, h.port), share, within)
		if err == nil {
			h.addresses = h.addresses[i : i+1]
			return conn, nil
		}
		failure = cmp.Or(failure, err)
	}
	return none, failure
}

// connector opens a connection within the first limit, for use within the second.
type connector[Conn io.Closer] func(to netip.AddrPort, opening, use limit) (Conn, error)

func connect(to netip.AddrPort, opening, use limit) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1, Deadline: opening.deadline}
	// Not DialTCP: it binds first, so each probe would keep a local port to itself through TIME_WAIT.
	conn, err := dialer.DialContext(opening.ctx, "tcp", to.String())
	if err != nil {
		return nil, err
	}
	// Not a deadline set now, which TLS would replace as it closes.
	ctx, cancel := use.context()
	return limitedConn{conn, cancel, context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })}, nil
}

type limitedConn struct {
	net.Conn
	cancel  context.CancelFunc
	unwatch func() bool
}

func (c limitedConn) Close() error {
	c.unwatch()
	c.cancel()
	return c.Conn.Close()
}
