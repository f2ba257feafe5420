// Package probe runs one health check against one instance, and decides which
// addresses a server may probe.
//
// A probe dials only the instance's own addresses, each once it is allowed, also after a
// redirect. What it reads is bounded. Its error holds no credentials and none of the peer's words.
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"example.com/muster/internal/model"
)

// Target is the instance that a check is about.
type Target struct {
	model.Place
	// Port is the main port, or 0.
	Port uint16
	// Allowed is asked before an address is dialled, and must always give it the same answer. Nil allows any.
	Allowed func(netip.Addr) error
}

// protocol is what a scheme does.
type protocol struct {
	defaultPort uint16
	visit       visit
}

// visit connects, judges and hangs up.
type visit func(*hop, limit) error

var protocols = map[string]protocol{
	"tcp":   {0, talk(connectBriefly, hangUp)},
	"tls":   {0, talk(connect, overTLS(hangUp))},
	"http":  {80, talk(connectBriefly, askHTTP)},
	"https": {443, talk(connect, overTLS(askHTTP))},
	"grpc":  {0, talk(connect, askGRPC)},
	"grpcs": {0, talk(connect, overTLS(askGRPC, "h2"))},
	"redis": {6379, talk(connect, pingRedis)},
	"amqp":  {5672, talk(connect, greetAMQP)},
}

// conversation is what a scheme does once it is connected.
type conversation[Conn io.ReadWriteCloser] func(Conn, *hop) error

func hangUp[Conn io.ReadWriteCloser](Conn, *hop) error { return nil }

func talk[Conn io.ReadWriteCloser](connect connector[Conn], converse conversation[Conn]) visit {
	return func(h *hop, within limit) error {
		conn, err := dial(h, within, connect)
		if err != nil {
			return err
		}
		defer conn.Close()
		return converse(conn, h)
	}
}

// Run probes once, within the check's timeout, and returns nil if it passes.
// An error's text is fit for every reader of the instance: it holds no
// credentials and nothing that the peer wrote. See also ErrNoVerdict.
func Run(ctx context.Context, check model.Check, target Target) error {
	_, err := Prepare(&check, target)(ctx)
	return err
}

// Func is Run for one check of one instance, and also reports whether it passed
// with a warning. Its calls must not overlap.
type Func func(context.Context) (warns bool, _ error)

// Prepare returns a Func that keeps what is the same for each probe. The check must not change.
func Prepare(check *model.Check, target Target) Func {
	p := &prober{target: target}
	p.first, p.flaw = newHop(check, target)
	return p.judge
}

type prober struct {
	target Target
	first  hop
	// flaw is why no probe can begin.
	flaw error
	// candidates serve again, unless they came from a lookup.
	candidates []netip.Addr
}

var errWarning = errors.New("passes with a warning")

func (p *prober) judge(ctx context.Context) (warns bool, _ error) {
	err := p.flaw
	if err == nil {
		err = p.attempt(limit{ctx, time.Now().Add(p.first.check.Timeout)})
	}
	if warns = errors.Is(err, errWarning); warns || err == nil {
		return warns, nil
	}
	name := describe(p.first.check.URI, p.first.port)
	if ctx.Err() != nil {
		return false, fmt.Errorf("%s: %w: %w", name, ErrNoVerdict, ctx.Err())
	}
	return false, fmt.Errorf("%s: %w", name, publishable(err))
}

func (p *prober) attempt(within limit) (err error) {
	if p.candidates == nil || len(p.target.Addresses) == 0 {
		if p.candidates, err = p.target.candidates(within, p.first.check.URI.Hostname()); err != nil {
			return err
		}
	}
	p.first.addresses = p.candidates
	for next := &p.first; ; {
		err := next.visit(next, within)
		moved, isRedirect := errors.AsType[redirectError](err)
		if !isRedirect {
			return err
		}
		if next, err = next.follow(within, p.target, moved); err != nil {
			return err
		}
	}
}

// hop is one connection of a probe. Only a redirect leads to a second.
type hop struct {
	check *model.Check
	visit visit
	// ownHost is the name in the instance's entry, if it has one.
	ownHost string
	// addresses are allowed. After the visit they are the one that accepted.
	addresses []netip.Addr
	port      uint16
	// request is HTTP's, and serves again at the same address, which its Host header may name.
	request    []byte
	writtenFor netip.Addr
}

func newHop(check *model.Check, target Target) (hop, error) {
	port, err := portOf(check.URI, target)
	return hop{check: check, visit: protocols[check.URI.Scheme].visit, ownHost: target.Host, port: port}, err
}

// host is what a visited hop called the instance, with the port.
func (h *hop) host() string {
	name := cmp.Or(h.check.URI.Hostname(), h.ownHost, h.addresses[0].String())
	return net.JoinHostPort(name, strconv.Itoa(int(h.port)))
}

func portOf(uri *url.URL, target Target) (uint16, error) {
	protocol, known := protocols[uri.Scheme]
	switch {
	case !known:
		return 0, cause("unknown scheme")
	case uri.Opaque != "":
		return 0, cause("the URI lacks // after its scheme")
	case uri.Port() != "":
		port, err := strconv.ParseUint(uri.Port(), 10, 16)
		if err != nil || port == 0 {
			return 0, cause("the port is not from 1 to 65535")
		}
		return uint16(port), nil
	case target.Port == 0 && protocol.defaultPort == 0:
		return 0, cause("neither the check nor the instance has a port")
	}
	return cmp.Or(target.Port, protocol.defaultPort), nil
}

// describe leaves out the userinfo and the query, where credentials may be.
func describe(uri *url.URL, port uint16) string {
	if port == 0 {
		return uri.Scheme + "://"
	}
	return fmt.Sprintf("%s://:%d%.100s", uri.Scheme, port, uri.EscapedPath())
}
