// Package bench is musterbench. It measures Muster and its peers on loopback, each
// server on one core and the load on another. It needs Linux and taskset.
//
// A contest gives each server a warm-up, and then turns in rotation. Ratios are taken
// round by round, since a machine's speed drifts. A stress runs on servers of its own,
// whose memory is capped, at two sizes. Answers are checked, as a fast error proves nothing.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Only      []string      `placeholder:"WORK" help:"Run only these: ${works}. The default stops before bigservice, and stress stands for all after rejoin."`
	Services  int           `default:"10000" help:"Services in the data, each of 10 instances."`
	Rounds    int           `default:"3" help:"Turns that each server gets at each work."`
	Duration  time.Duration `default:"3s" help:"Length of a turn."`
	Times     []int         `default:"1,10" help:"Sizes at which each stress runs."`
	BothCores bool          `help:"Let the servers and the load share both cores."`
	Profiles  string        `placeholder:"DIR" type:"existingdir" help:"Write Muster's CPU and heap profiles there."`
}

// bench is one run. Servers start when a work first needs them.
type bench struct {
	options
	ctx        context.Context
	dir        string
	serverCore string
	data       dataset
	out        io.Writer
	// servers are those that the works share, by name.
	servers map[string]*server
	started []*server
	// capped puts each Muster that starts under memoryCap.
	capped bool
	// newcomers counts the names that writes have used.
	newcomers atomic.Int64
}

type work struct {
	name string
	run  func(*bench) error
}

// Reads come first, since writes change the data.
var (
	standardWorks = []work{
		{"srv", (*bench).srv}, {"base", (*bench).base}, {"equality", (*bench).equality}, {"onelevel", (*bench).oneLevel},
		{"dump", (*bench).dump}, {"memory", (*bench).memory},
		{"health", (*bench).healthReads}, {"kv", (*bench).keyReads}, {"blocking", (*bench).blockingQueries},
		{"renew", (*bench).renew}, {"churn", (*bench).churn},
		{"register", (*bench).register}, {"watch", (*bench).watch}, {"load", (*bench).load}, {"writememory", (*bench).memoryUnderWrites}, {"cluster", (*bench).cluster},
	}
	scaleWorks = []work{
		{"bigservice", (*bench).bigService}, {"biggroup", (*bench).bigGroup}, {"expiry", (*bench).expiry}, {"million", (*bench).tenfold},
		{"rejoin", (*bench).rejoin},
	}
	allWorks = slices.Concat(standardWorks, scaleWorks, stressWorks())
)

func namesOf(works []work) (names []string) {
	for _, w := range works {
		names = append(names, w.name)
	}
	return names
}

// Main runs the command line and returns its exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	if os.Getenv(serverRole) != "" {
		return serveAsMuster(args)
	}
	b := &bench{out: stdout, servers: map[string]*server{}}
	parser := kong.Must(&b.options, kong.Name("musterbench"), kong.Writers(stdout, stderr),
		kong.Description("Measure Muster beside Knot, slapd, Consul and etcd."), kong.Vars{"works": strings.Join(namesOf(allWorks), ", ")})
	if _, err := parser.Parse(args); err != nil {
		fmt.Fprintln(stderr, "musterbench:", err)
		return 2
	}
	var stop context.CancelFunc
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := b.run(); err != nil {
		fmt.Fprintln(stderr, "musterbench:", err)
		return 1
	}
	return 0
}

// Validate is called by kong.
func (o *options) Validate() error {
	if i := slices.Index(o.Only, "stress"); i >= 0 {
		o.Only = slices.Replace(o.Only, i, i+1, namesOf(stressWorks())...)
	}
	for _, name := range o.Only {
		if !slices.Contains(namesOf(allWorks), name) {
			return fmt.Errorf("--only: there is no work %q", name)
		}
	}
	if o.Services < 1 || o.Services > maxServices/10 || o.Rounds < 1 || o.Duration <= 0 {
		return fmt.Errorf("--services must be from 1 to %d, and --rounds and --duration above 0", maxServices/10)
	}
	return nil
}

// cores returns the first two that this process may use: one for the servers,
// and one for the load.
func cores() (servers, load string, err error) {
	status, err := os.ReadFile("/proc/self/status")
	_, list, _ := strings.Cut(string(status), "Cpus_allowed_list:")
	var first, second int
	var separator rune
	if _, scanErr := fmt.Sscanf(list, "%d%c%d", &first, &separator, &second); err != nil || scanErr != nil {
		return "", "", errors.New("it needs Linux and two cores")
	}
	if separator == '-' {
		second = first + 1
	}
	return strconv.Itoa(first), strconv.Itoa(second), nil
}

func (b *bench) run() (err error) {
	var loadCore string
	if b.serverCore, loadCore, err = cores(); err != nil {
		return err
	}
	if b.BothCores {
		b.serverCore += "," + loadCore
		loadCore = b.serverCore
	}
	if output, err := exec.Command("taskset", "-a", "-p", "-c", loadCore, strconv.Itoa(os.Getpid())).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot move to core %s: %w: %s", loadCore, err, output)
	}
	runtime.GOMAXPROCS(1)
	if b.dir, err = os.MkdirTemp("", "musterbench"); err != nil {
		return err
	}
	defer func() {
		for _, s := range b.started {
			s.stop()
		}
		err = errors.Join(err, os.RemoveAll(b.dir))
	}()
	if b.data, err = newDataset(b.dir, b.Services); err != nil {
		return err
	}
	b.describe()
	for _, w := range allWorks {
		if slices.Contains(b.Only, w.name) || b.Only == nil && slices.Contains(namesOf(standardWorks), w.name) {
			if err := w.run(b); err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
		}
	}
	return nil
}

func (b *bench) describe() {
	info, _ := os.ReadFile("/proc/cpuinfo")
	_, model, _ := strings.Cut(string(info), "model name")
	model, _, _ = strings.Cut(strings.TrimLeft(model, "\t :"), "\n")
	b.print("%s; %s; %d services of %d instances; %d turns of %s", model, runtime.Version(), b.Services, perService, b.Rounds, b.Duration)
	for _, p := range peers {
		b.print("%s: %s", p.name, p.version())
	}
}
