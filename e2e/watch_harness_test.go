package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"example.com/muster/internal/testkit"
)

// ongoing is a client command that runs beside the test.
type ongoing struct {
	t                *testing.T
	cmd              *exec.Cmd
	outFile, errFile string
	// taken counts the lines that next has returned.
	taken int
}

func startOngoing(t *testing.T, args ...string) *ongoing {
	t.Helper()
	dir := t.TempDir()
	o := &ongoing{t: t, cmd: command(t, "muster", args...), outFile: filepath.Join(dir, "out"), errFile: filepath.Join(dir, "err")}
	startInto(t, o.cmd, o.outFile, o.errFile)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s printed:\n%s%s", args, readFile(t, o.outFile), readFile(t, o.errFile))
		}
	})
	return o
}

// startWatch returns once the first state is printed. It is anonymous unless the flags say otherwise.
func startWatch(t *testing.T, url string, args ...string) *ongoing {
	t.Helper()
	o := startOngoing(t, append([]string{"watch", "--json", "--server", url}, args...)...)
	o.awaitRemark("watching from revision")
	return o
}

func (o *ongoing) awaitRemark(text string) {
	o.t.Helper()
	testkit.WaitFor(o.t, text, func() bool { return strings.Contains(readFile(o.t, o.errFile), text) })
}

func (o *ongoing) signal(signal syscall.Signal) {
	o.t.Helper()
	check(o.t, o.cmd.Process.Signal(signal))
}

func (o *ongoing) end() outcome {
	o.t.Helper()
	_ = o.cmd.Wait() // ProcessState has the outcome
	return outcome{o.t, o.cmd.String(), o.cmd.ProcessState.ExitCode(), readFile(o.t, o.outFile), readFile(o.t, o.errFile)}
}

func (o *ongoing) next(count int) (lines []string) {
	o.t.Helper()
	testkit.WaitFor(o.t, fmt.Sprint(count, " more lines"), func() bool {
		lines = strings.Split(readFile(o.t, o.outFile), "\n")
		return len(lines) > o.taken+count
	})
	o.taken += count
	return lines[o.taken-count : o.taken]
}

type watchLine struct {
	Revision                             uint64
	Event, Service, Name, Reason, Leader string
	Serving, Last                        bool
	Epoch                                uint64
	Position                             string
}

// wantEvents takes the next lines, each as "EVENT NAME.SERVICE REASON-OR-LEADER".
func (o *ongoing) wantEvents(want ...string) []watchLine {
	o.t.Helper()
	events, got := make([]watchLine, len(want)), make([]string, len(want))
	for i, line := range o.next(len(want)) {
		e := &events[i]
		check(o.t, json.Unmarshal([]byte(line), e))
		got[i] = strings.TrimSpace(e.Event + " " + strings.TrimPrefix(e.Name+"."+e.Service, ".") + " " + e.Reason + e.Leader)
	}
	wantList(o.t, "events", got, want...)
	return events
}

// wantOneRevision is wantEvents for the whole of one commit.
func (o *ongoing) wantOneRevision(want ...string) {
	o.t.Helper()
	events := o.wantEvents(want...)
	for i, event := range events {
		if event.Revision != events[0].Revision || event.Last != (i == len(events)-1) {
			o.t.Fatalf("these are not one revision: %+v", events)
		}
	}
}

// watchProxy relays to a server, and fails on demand.
type watchProxy struct {
	url string
	// down refuses new connections.
	down atomic.Bool
	// A connection is cut, or frozen, just before the server sends this text, once.
	cutAt, freezeAt atomic.Pointer[string]
	// lateBy delays the server's next message, after which the proxy is down.
	lateBy atomic.Int64
}

func newWatchProxy(s *server) *watchProxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(s.t, err)
	s.t.Cleanup(func() { _ = listener.Close() })
	p := &watchProxy{url: "ldap://" + listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.relay(client, s.LDAP)
		}
	}()
	return p
}

func (p *watchProxy) relay(client net.Conn, address string) {
	defer client.Close()
	upstream, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer upstream.Close()
	if p.down.Load() {
		return
	}
	go func() {
		defer upstream.Close()
		_, _ = io.Copy(upstream, client)
	}()
	for buffer := make([]byte, 1<<20); ; {
		size, err := upstream.Read(buffer)
		data := buffer[:size]
		if text := p.freezeAt.Load(); text != nil && bytes.Contains(data, []byte(*text)) {
			p.freezeAt.Store(nil)
			_, _ = io.Copy(io.Discard, upstream)
			return
		}
		if text := p.cutAt.Load(); text != nil && bytes.Contains(data, []byte(*text)) {
			p.cutAt.Store(nil)
			p.down.Store(true)
			data, _, _ = bytes.Cut(data, []byte(*text))
			err = io.EOF
		}
		if delay := p.lateBy.Swap(0); delay > 0 {
			p.down.Store(true)
			time.Sleep(time.Duration(delay))
			err = io.EOF
		}
		if _, writeErr := client.Write(data); err != nil || writeErr != nil {
			return
		}
	}
}

// registryDN takes a name such as hbase.alice, or master-1/hbase.alice for an instance.
func registryDN(name string) string {
	return "cn=" + strings.NewReplacer("/", ",cn=", ".", ",ou=").Replace(name) + "," + services
}

// registryLDIF is a service or an instance, named as for registryDN.
func registryLDIF(name string, lines ...string) string {
	class := "musterService"
	if strings.Contains(name, "/") {
		class = "musterInstance\nipHostNumber: 192.0.2.1"
	}
	rdn, _, _ := strings.Cut(registryDN(name)[len("cn="):], ",")
	return fmt.Sprintf("dn: %s\nobjectClass: %s\ncn: %s\n%s\n\n", registryDN(name), class, rdn, strings.Join(lines, "\n"))
}

func (s *server) addEntries(ldif ...string) {
	s.t.Helper()
	s.admin("ldapadd", strings.Join(ldif, "")).want(0)
}

func serveEntries(t *testing.T, ldif ...string) *server {
	t.Helper()
	return serve(t, "--load", writeFile(t, "entries.ldif", strings.Join(ldif, "")))
}

// awaitTrim waits until the log has lost a revision.
func awaitTrim(s *server, revision int) {
	s.t.Helper()
	conn := s.dialAdmin()
	testkit.WaitFor(s.t, "the log to be trimmed", func() bool {
		first, err := strconv.Atoi(readEntry(s.t, conn, "cn=changelog", "musterFirstRevision").GetAttributeValue("musterFirstRevision"))
		return err == nil && first > revision
	})
}
