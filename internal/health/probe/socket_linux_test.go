package probe

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/muster/internal/model"
)

const emptyAnswer = "HTTP/1.1 204 No Content\r\n\r\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestATargetSeesTheRequestAndACleanClose(t *testing.T) {
	for check, request := range map[string]string{
		"tcp://":  "",
		"http://": "GET / HTTP/1.1\r\nHost: 127.0.0.1:PORT\r\nUser-Agent: muster-check\r\nConnection: close\r\nAccept: */*\r\n\r\n",
	} {
		heard := make(chan string, 1)
		target := peer(t, func(conn net.Conn) {
			if request != "" {
				_, _ = io.WriteString(conn, emptyAnswer)
			}
			sent, err := io.ReadAll(conn)
			heard <- fmt.Sprint(string(sent), err)
		})
		wantCause(t, check, target, "")
		if got, want := <-heard, strings.Replace(request, "PORT", fmt.Sprint(target.Port), 1)+"<nil>"; got != want {
			t.Errorf("%s: heard %q, want %q", check, got, want)
		}
	}
}

func TestAResetFailsAProbeOnlyIfItReplacesTheAnswer(t *testing.T) {
	for answer, want := range map[string]string{emptyAnswer: "", "": "connection closed"} {
		wantCause(t, "http://", peer(t, func(conn net.Conn) {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = io.WriteString(conn, answer)
			_ = conn.(*net.TCPConn).SetLinger(0)
			_ = conn.Close()
		}), want)
	}
}

func TestARequestMayExceedTheSocketsBuffer(t *testing.T) {
	check := parse(t, "http:// method=PUT")
	check.Body = strings.Repeat("0123456789", 1<<20)
	must(t, Run(t.Context(), check, peer(t, func(conn net.Conn) {
		if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			if body, _ := io.ReadAll(request.Body); string(body) == check.Body {
				_, _ = io.WriteString(conn, emptyAnswer)
			}
		}
		_ = conn.Close()
	})))
}

func TestIPv6(t *testing.T) {
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("no IPv6 on loopback")
	}
	wantCause(t, "tcp://", targetAt(listener), "")
	must(t, listener.Close())
	wantCause(t, "tcp://", targetAt(listener), "connection refused")
}

func TestASocketThatReachesItselfIsRefused(t *testing.T) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK, 0)
	must(t, err)
	s := &socket{fd: fd, within: limit{t.Context(), time.Now().Add(time.Minute)}}
	defer s.Close()
	must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	own, err := syscall.Getsockname(fd)
	must(t, err)
	if err := s.connect(own); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v", err)
	}
}

// crowded returns a listener whose queue is full, so that it drops handshakes until it accepts.
func crowded(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	raw, err := listener.(*net.TCPListener).SyscallConn()
	must(t, err)
	must(t, raw.Control(func(fd uintptr) { must(t, syscall.Listen(int(fd), 0)) }))
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	awaitSocket(t, fmt.Sprintf(":%04X 00000000:0000 0A 00000000:00000001", targetAt(listener).Port)) // listening, with one queued
	return listener
}

// awaitSocket waits for a part of a line in the kernel's table.
func awaitSocket(t *testing.T, part string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(napGrain) {
		table, err := os.ReadFile("/proc/net/tcp")
		must(t, err)
		if strings.Contains(string(table), part) {
			return
		}
	}
	t.Fatalf("no socket has %q", part)
}

// beginHandshake returns once a probe waits for a crowded listener.
func beginHandshake(ctx context.Context, t *testing.T, check model.Check, listener net.Listener) <-chan error {
	t.Helper()
	target, result := targetAt(listener), make(chan error, 1)
	go func() { result <- Run(ctx, check, target) }()
	awaitSocket(t, fmt.Sprintf(":%04X 02 ", target.Port)) // SYN_SENT
	return result
}

func TestASlowHandshake(t *testing.T) {
	t.Run("passes", func(t *testing.T) {
		t.Parallel()
		listener := crowded(t)
		result := beginHandshake(t.Context(), t, parse(t, "http://"), listener)
		go func() { _ = http.Serve(listener, site) }()
		must(t, <-result)
	})
	t.Run("is refused", func(t *testing.T) {
		t.Parallel()
		listener := crowded(t)
		result := beginHandshake(t.Context(), t, parse(t, "tcp://"), listener)
		must(t, listener.Close())
		if err := <-result; !errors.Is(err, cause("connection refused")) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("times out", func(t *testing.T) {
		wantCause(t, "tcp:// timeout=20ms", targetAt(crowded(t)), "timed out")
	})
	t.Run("is cancelled", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		result := beginHandshake(ctx, t, parse(t, "tcp:// timeout=1h"), crowded(t))
		cancel()
		if err := <-result; !errors.Is(err, ErrNoVerdict) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("hides no later address", func(t *testing.T) {
		t.Parallel()
		target := targetAt(crowded(t))
		second, err := net.Listen("tcp", fmt.Sprint("127.0.0.2:", target.Port))
		must(t, err)
		defer second.Close()
		target.Addresses = append(target.Addresses, netip.MustParseAddr("127.0.0.2"))
		wantCause(t, "tcp:// timeout=4s", target, "")
	})
}

func TestAWaitForTheAnswerIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if err := Run(ctx, parse(t, "http:// timeout=1h"), peer(t, func(net.Conn) { cancel() })); !errors.Is(err, ErrNoVerdict) {
		t.Errorf("got %v", err)
	}
}

// Else its request could go to whichever file has been given that number since.
func TestACancelledSocketKeepsItsDescriptorUntilItIsClosed(t *testing.T) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK, 0)
	must(t, err)
	defer syscall.Close(pair[1])
	ctx, cancel := context.WithCancel(t.Context())
	s := &socket{fd: pair[0], within: limit{ctx, time.Now().Add(time.Hour)}}
	var before, after syscall.Stat_t
	must(t, errors.Join(syscall.Fstat(s.fd, &before), s.poll()))

	cancel()
	if _, err := s.Read(make([]byte, 1)); err == nil {
		t.Error("a read has outlasted the cancellation")
	}
	if err := syscall.Fstat(s.fd, &after); err != nil || after.Ino != before.Ino {
		t.Errorf("the descriptor was given up: %v", err)
	}
	must(t, s.Close())
}
