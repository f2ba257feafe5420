package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"example.com/muster/internal/model"
)

func targetAt(listener net.Listener) Target {
	address := netip.MustParseAddrPort(listener.Addr().String())
	return Target{Place: model.Place{Addresses: []netip.Addr{address.Addr()}}, Port: address.Port()}
}

// peer serves each connection on loopback, and then waits for the probe to hang up.
func peer(t *testing.T, serve func(net.Conn)) Target {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serve(conn)
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	return targetAt(listener)
}

func saying(t *testing.T, reply string) Target {
	t.Helper()
	return peer(t, func(conn net.Conn) { _, _ = io.WriteString(conn, reply) })
}

// parse gives a long timeout, unless the value has its own.
func parse(t *testing.T, value string) model.Check {
	t.Helper()
	uri, words, _ := strings.Cut(value, " ")
	check, err := model.ParseCheck(uri + " timeout=1m " + words)
	if err != nil {
		t.Fatal(err)
	}
	return check
}

// wantCause requires that cause after the check's name, or a pass for "".
func wantCause(t *testing.T, value string, target Target, want string) {
	t.Helper()
	got := ""
	if err := Run(t.Context(), parse(t, value), target); err != nil {
		_, got, _ = strings.Cut(err.Error(), ": ")
	}
	if got != want {
		t.Errorf("%s: got %q, want %q", value, got, want)
	}
}

func TestRepliesBecomeFixedCauses(t *testing.T) {
	const ok, start = "HTTP/1.1 200 OK\r\n", "\x01\x00\x00\x00\x00\x00\x06\x00\x0a\x00\x0a\x00\x09"
	for _, c := range []struct{ check, reply, want string }{
		{"tcp://", "", ""},
		{"http://", "HTTP/1.1 204 No Content\r\n\r\n", ""},
		{"http://", "HTTP/1.1 103 Early Hints\r\n\r\n" + ok + "\r\n", ""},
		{"http://", "HTTP/1.1 503 secret\r\n\r\n", "status 503"},
		{"http://", "HTTP/1.1 302 Found\r\nLocation: /\r\n\r\n", "status 302"},
		{"http://", "secret\r\n", "unexpected reply"},
		{"http://", ok + strings.Repeat("A: b\r\n", maxHeaderBytes), "headers too large"},
		{"http:// timeout=20ms", "", "timed out"},
		{"tcp:// timeout=1ns", "", "timed out"},
		{"http:// method=HEAD expect=well", ok + "Content-Length: 4\r\n\r\nwell", "the body lacks the expected text"},
		{"http:// expect=well", ok + "\r\n" + strings.Repeat(".", 1003) + "well", ""},
		{"http:// expect=well", ok + "Transfer-Encoding: chunked\r\n\r\n2\r\nwe\r\n2\r\nll\r\n", ""},
		{"http:// expect=well", ok + "A: well\r\nContent-Length: 3\r\n\r\nill", "the body lacks the expected text"},
		{"http:// expect=well", ok + "\r\n" + strings.Repeat(".", maxBodyBytes) + "well", "the body lacks the expected text"},
		{"https://", "secret, and not TLS", "TLS handshake failed"},
		{"tls://", "secret, and not TLS", "TLS handshake failed"},
		{"grpc://", ok + "\r\n", "unexpected reply"},
		{"grpc:// timeout=20ms", "", "timed out"},
		{"redis://", "+PONG\r\n", ""},
		{"redis://", "-NOAUTH Authentication required.\r\n", ""},
		{"redis://", "-NOPERM no ping\r\n", ""},
		{"redis://u:pw@", "-NOPERM\r\n+OK\r\n-NOPERM\r\n", "the user may not PING"},
		{"redis://", "-LOADING secret\r\n", "loading its data"},
		{"redis://", "-SECRET\r\n", "unexpected reply"},
		{"redis://", strings.Repeat("+", 5000), "unexpected reply"},
		{"redis://:pw@", "-NOAUTH\r\n+OK\r\n-LOADING\r\n", "loading its data"},
		{"amqp://", start + "\xce", ""},
		{"amqp://", start + "\x00", "unexpected reply"},
		{"amqp://", "AMQP\x00\x01\x00\x00", "unexpected reply"},
		{"amqp://", "\x01\x00\x00\xff\xff\xff\xff", "unexpected reply"},
		{"amqp:// timeout=20ms", "", "timed out"},
		{"tcp://:65536", "", "the port is not from 1 to 65535"},
		{"tcp:80", "", "the URI lacks // after its scheme"},
	} {
		wantCause(t, c.check, saying(t, c.reply), c.want)
	}
}

func TestAnErrorNamesTheCheckWithoutCredentials(t *testing.T) {
	target := saying(t, "HTTP/1.1 500 Oops\r\n\r\n")
	err := Run(t.Context(), parse(t, "http://user:secret@/a%0Ab?token=secret"), target)
	if want := fmt.Sprintf("http://:%d/a%%0Ab: status 500", target.Port); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestPorts(t *testing.T) {
	for _, c := range []struct {
		check      string
		main, want uint16
	}{{"http://:81", 82, 81}, {"http://", 82, 82}, {"http://", 0, 80}, {"https://", 0, 443}, {"redis://", 0, 6379}, {"amqp://", 0, 5672}, {"tcp://", 0, 0}} {
		if got, err := portOf(parse(t, c.check).URI, Target{Port: c.main}); got != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%+v: got %d, %v", c, got, err)
		}
	}
}

func TestANameInTheURIOnlySetsHostAndSNI(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.Host)
		user, password, _ := r.BasicAuth()
		fmt.Fprintf(w, "[%s,%s,%s,%s:%s]", host, r.TLS.ServerName, r.RequestURI, user, password)
	}))
	defer server.Close()
	target := targetAt(server.Listener)
	wantCause(t, "https:// expect=[127.0.0.1,,/,:]", target, "")
	wantCause(t, "https://u:p@web.invalid/a%0D%0A?b=c expect=[web.invalid,web.invalid,/a%0D%0A?b=c,u:p]", target, "")
	target.Host = "own.invalid"
	wantCause(t, "https:// expect=[own.invalid,own.invalid,/,:]", target, "")
}

func TestOnlyTheInstancesOwnAllowedAddressIsDialled(t *testing.T) {
	var dialled atomic.Int32
	own := peer(t, func(conn net.Conn) {
		dialled.Add(1)
		_, _ = io.WriteString(conn, "+PONG\r\n")
	})
	second := netip.MustParseAddr("127.0.0.2")
	other, named := own, own
	other.Addresses, named.Place = []netip.Addr{second}, model.Place{Host: "localhost"}
	wantCause(t, "redis://127.0.0.1", other, "127.0.0.1 is not an address of the instance")
	wantCause(t, "redis://", Target{Port: own.Port}, "the instance has no address")
	for _, target := range []Target{own, named} {
		target.Allowed = DefaultNetworks(false).Allow
		wantCause(t, "redis://", target, "127.0.0.1 is outside --check-networks")
	}
	named.Allowed = DefaultNetworks(true).Allow
	wantCause(t, "redis://", named, "")
	wantCause(t, "redis://[::ffff:127.0.0.1]", own, "")
	if got := dialled.Load(); got != 2 {
		t.Errorf("the peer had %d connections, want those of the 2 passes", got)
	}
}

func TestALaterAddressIsTriedWhenOneRefuses(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	target := targetAt(listener)
	target.Addresses = append(target.Addresses, netip.MustParseAddr("127.0.0.1"))
	wantCause(t, "tcp://", target, "")
	wantCause(t, "tcp://127.0.0.1", target, "connection refused")
}

func TestAPasswordGoesOnlyToRedisAndAsOneString(t *testing.T) {
	const ping = "*1\r\n$4\r\nPING\r\n"
	for _, c := range []struct{ reply, cause, sent string }{
		{"ERROR\r\n", "unexpected reply", ping},
		{"-NOAUTH\r\n+OK\r\n+PONG\r\n", "", ping + "*3\r\n$4\r\nAUTH\r\n$1\r\nu\r\n$4\r\na\r\nb\r\n" + ping},
	} {
		heard := make(chan []byte, 1)
		wantCause(t, "redis://u:a%0D%0Ab@", peer(t, func(conn net.Conn) {
			_, _ = io.WriteString(conn, c.reply)
			sent, _ := io.ReadAll(conn)
			heard <- sent
		}), c.cause)
		if got := string(<-heard); got != c.sent {
			t.Errorf("sent %q, want %q", got, c.sent)
		}
	}
}

func TestLocalTroubleIsNoVerdict(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	for _, err := range []error{
		Run(ctx, parse(t, "redis://"), peer(t, func(net.Conn) { cancel() })),
		publishable(&net.OpError{Op: "dial", Err: os.NewSyscallError("socket", syscall.EMFILE)}),
		publishable(&net.DNSError{Err: "dial udp: socket: " + syscall.EMFILE.Error()}),
	} {
		if !errors.Is(err, ErrNoVerdict) {
			t.Errorf("%v is a verdict", err)
		}
	}
}
