package bench

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// server is a process on the servers' core, or stands for the nodes of a cluster.
type server struct {
	name string
	dir  string
	// Its addresses, as far as it has those protocols.
	ldap, dns, http, raft, profiler string
	bindDN                          string
	// token is for the routes of Consul, once it hasKeys.
	token   string
	hasKeys bool
	// descriptors, if set, is its open-files limit.
	descriptors int
	// took is how long it needed to be ready.
	took  time.Duration
	nodes []*server

	cmd    *exec.Cmd
	exited chan struct{}
}

// peer is a program to compare with.
type peer struct {
	name, program, versionFlag string
	start                      func(b *bench, s *server, program string) error
}

var peers = []peer{
	{"Knot", "knotd", "--version", startKnot}, {"slapd", "slapd", "-VV", startSlapd},
	{"Consul", "consul", "version", startConsul}, {"etcd", "etcd", "--version", startEtcd},
}

// find returns "" for a program that is not installed.
func find(program string) string {
	for _, candidate := range []string{program, "/usr/sbin/" + program} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

func (p peer) version() string {
	if find(p.program) == "" {
		return "left out, since " + p.program + " is not installed"
	}
	output, _ := exec.Command(find(p.program), p.versionFlag).CombinedOutput()
	first, _, _ := strings.Cut(string(output), "\n")
	return first
}

// newServer returns one that is not started yet, and that the run stops at its end.
func (b *bench) newServer(name string) *server {
	s := &server{name: name, dir: filepath.Join(b.dir, strconv.Itoa(len(b.started)))}
	b.started = append(b.started, s)
	_ = os.Mkdir(s.dir, 0o700) // its first file reports a failure
	return s
}

// contestants returns Muster, and those of the named peers that are installed.
func (b *bench) contestants(names ...string) (all []*server, err error) {
	candidates := []peer{{name: "Muster", start: func(b *bench, s *server, _ string) error {
		_, err := b.loadAndStart(s, b.data)
		return err
	}}}
	for _, p := range peers {
		if slices.Contains(names, p.name) && find(p.program) != "" {
			candidates = append(candidates, p)
		}
	}
	for _, p := range candidates {
		if b.servers[p.name] == nil {
			b.servers[p.name] = b.newServer(p.name)
			if err := p.start(b, b.servers[p.name], find(p.program)); err != nil {
				return nil, fmt.Errorf("cannot start %s: %w", p.name, err)
			}
		}
		all = append(all, b.servers[p.name])
	}
	return all, nil
}

// givenOut holds the results of freeAddress. The kernel may repeat a port before its server has taken it.
var givenOut sync.Map

// freeAddress returns a loopback port that nobody listens on just now.
func freeAddress() string {
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			panic(err) // nothing here can work
		}
		address := listener.Addr().String()
		_ = listener.Close() // nobody has connected
		if _, isRepeat := givenOut.LoadOrStore(address, true); !isRepeat {
			return address
		}
	}
}

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

// pinned prepares a program for the servers' core. A peer in Go gets two
// threads, since it would otherwise stand still during each fsync.
func (b *bench) pinned(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.ctx, "taskset", append([]string{"-c", b.serverCore, program}, args...)...)
	cmd.Env = append([]string{"GOMAXPROCS=2"}, os.Environ()...)
	return cmd
}

const startTimeout = 10 * time.Minute

// launch starts the process, and waits until ready succeeds.
func (s *server) launch(cmd *exec.Cmd, ready func() error) error {
	path := filepath.Join(s.dir, "log")
	log, err := os.Create(path)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd, s.exited = cmd, make(chan struct{})
	go func() {
		defer close(s.exited)
		_ = cmd.Wait() // its log says why
	}()
	for err = ready(); err != nil && time.Since(began) < startTimeout; err = ready() {
		select {
		case <-s.exited:
			text, _ := os.ReadFile(path)
			return fmt.Errorf("it exited:\n%s", text)
		case <-time.After(20 * time.Millisecond):
		}
	}
	s.took = time.Since(began)
	return err
}

func (s *server) stop() {
	for _, node := range s.nodes {
		node.stop()
	}
	if s.cmd != nil {
		_ = s.cmd.Process.Kill() // it may have exited
		<-s.exited
	}
}

func (s *server) data() string { return filepath.Join(s.dir, "data") }

func (s *server) proc(name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.cmd.Process.Pid, name))
	return string(text)
}

// cpu returns the time that the process has run, in user and system mode.
func (s *server) cpu() time.Duration {
	if s.nodes != nil {
		return total(s.nodes, (*server).cpu)
	}
	const tick = 10 * time.Millisecond
	_, stat, _ := strings.Cut(s.proc("stat"), ") ")
	var state string
	var skipped, user, system int64
	_, _ = fmt.Sscan(stat, &state, &skipped, &skipped, &skipped, &skipped, &skipped, &skipped, &skipped, &skipped, &skipped, &skipped, &user, &system)
	return time.Duration(user+system) * tick
}

// resident returns the process's resident memory in MB, mapped files included.
func (s *server) resident() float64 {
	if s.nodes != nil {
		return total(s.nodes, (*server).resident)
	}
	return s.megabytes("VmRSS:")
}

func total[Figure time.Duration | float64](nodes []*server, of func(*server) Figure) (sum Figure) {
	for _, node := range nodes {
		sum += of(node)
	}
	return sum
}

func (s *server) megabytes(field string) float64 {
	_, rest, _ := strings.Cut(s.proc("status"), field)
	number, _, _ := strings.Cut(rest, "kB")
	kilobytes, _ := strconv.ParseFloat(strings.TrimSpace(number), 64)
	return kilobytes * 1024 / 1e6
}

// wrong reports an answer that fails its check: a fast error proves nothing.
func wrong(format string, args ...any) error {
	return errors.New("a wrong answer: " + fmt.Sprintf(format, args...))
}
