package bench_test

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"example.com/muster/internal/bench"
	"example.com/muster/internal/testkit"
)

// runAsBench makes the test binary act as musterbench, and so as its servers.
const runAsBench = "TEST_RUN_AS_BENCH"

func TestMain(m *testing.M) {
	if os.Getenv(runAsBench) != "" {
		os.Exit(bench.Main(os.Args[1:], os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

// The figures of so short a run mean nothing, but every answer is checked.
func TestEachWorkRuns(t *testing.T) {
	for _, program := range []string{"taskset", "prlimit", "knotd", "slapd"} {
		testkit.Program(t, program)
	}
	if runtime.NumCPU() < 2 {
		t.Skip("skipped: musterbench needs two cores")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "--services", "20", "--rounds", "1", "--duration", "50ms", "--times", "1",
		"--only", "srv,base,equality,onelevel,dump,memory,writememory,health,kv,blocking,renew,churn,register,watch,load,bigservice,biggroup,million,cluster,rejoin,stress")
	cmd.Env = append(os.Environ(), runAsBench+"=1")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	for _, text := range []string{"against Knot", "against slapd:", "against slapadd", "against idle", "1,000 watchers", "blocked clients", "ten times the data",
		"16 clients on the leader", "equal the leader's", "the slowest registration", "0 leases ended", "a refusal takes"} {
		if !strings.Contains(string(output), text) {
			t.Errorf("the report lacks %q:\n%s", text, output)
		}
	}
}
