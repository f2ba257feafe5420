package cli

import (
	"io"
	"math"
	"runtime/debug"
	"testing"

	"example.com/muster/internal/db/memory"
)

func TestEveryCommandCollectsBeforeMemoryRunsOut(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	if code := Run([]string{"render", "--template", "builtin:hosts", "--print-template"}, nil, io.Discard, io.Discard); code != 0 {
		t.Fatalf("exit status %d", code)
	}
	if limit := debug.SetMemoryLimit(-1); limit >= memory.Available() {
		t.Errorf("the collector's limit is %d, with %d available", limit, memory.Available())
	}
}
