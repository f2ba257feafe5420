// Package e2e tests the muster program with real clients and servers.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/muster/internal/cli"
	"example.com/muster/internal/testkit"
)

// runAsMuster makes the test binary act as the muster program, so that the
// servers under test are built like the tests: with -race, if they are.
const runAsMuster = "E2E_RUN_AS_MUSTER"

func TestMain(m *testing.M) {
	if os.Getenv(runAsMuster) != "" {
		os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	// Under nohup, the programs that the tests start would else ignore SIGHUP too.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	// The tests often wait for other programs, so one more than the cores keeps those busy.
	_ = flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+1)) // only a default, and a valid one
	code := m.Run()
	_ = os.RemoveAll(plainDir) // it is a temporary directory
	os.Exit(code)
}

// lasting are the commands in which concurrency is the subject. The others are
// mostly start-up, which the race detector makes several times slower.
var lasting = []string{"serve", "register", "watch", "render", "--watch"}

var plainDir string

// plainMuster builds the program as the packages do, so that they share a build cache.
var plainMuster = sync.OnceValues(func() (path string, err error) {
	if !testkit.DetectsRaces() {
		return os.Executable()
	}
	if plainDir, err = os.MkdirTemp("", "muster"); err != nil {
		return "", err
	}
	path = filepath.Join(plainDir, "muster")
	build := exec.Command("go", "build", "-trimpath", "-o", path, "../cmd/muster")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return path, build.Run()
})

// command prepares "muster" or an installed program. It is killed when the
// test ends, or after five minutes.
func command(t *testing.T, program string, args ...string) *exec.Cmd {
	t.Helper()
	path, err := os.Executable()
	if program != "muster" {
		path = testkit.Program(t, program)
	} else if !slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(lasting, arg) }) {
		path, err = plainMuster()
	}
	check(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, path, args...)
	// The race detector would wait a second at each exit.
	cmd.Env = append(os.Environ(), runAsMuster+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// startInto starts a command whose output goes to new files.
func startInto(t *testing.T, cmd *exec.Cmd, outFile, errFile string) {
	t.Helper()
	stdout, err := os.Create(outFile)
	check(t, err)
	defer stdout.Close()
	stderr, err := os.Create(errFile)
	check(t, err)
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	check(t, cmd.Start())
}

// outcome is what a finished program left.
type outcome struct {
	t              *testing.T
	line           string
	code           int
	stdout, stderr string
}

// finish runs a command to its end.
func finish(t *testing.T, cmd *exec.Cmd, stdin string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return outcome{t, cmd.String(), cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// run runs "muster" or an installed program to its end.
func run(t *testing.T, program string, args ...string) outcome {
	t.Helper()
	return finish(t, command(t, program, args...), "")
}

// want fails the test unless the program exited with code and printed each text.
func (o outcome) want(code int, texts ...string) outcome {
	o.t.Helper()
	if o.code != code {
		o.t.Fatalf("%s\nexited with %d, want %d:\n%s%s", o.line, o.code, code, o.stdout, o.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(o.stdout+o.stderr, text) {
			o.t.Fatalf("%s\ndid not print %q:\n%s%s", o.line, text, o.stdout, o.stderr)
		}
	}
	return o
}

// without fails the test if the program printed any of the texts.
func (o outcome) without(texts ...string) outcome {
	o.t.Helper()
	for _, text := range texts {
		if strings.Contains(o.stdout+o.stderr, text) {
			o.t.Fatalf("%s\nprinted %q:\n%s%s", o.line, text, o.stdout, o.stderr)
		}
	}
	return o
}

// writeFile returns the path of a new file that only its owner can read.
func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// check fails the test on an error.
func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
