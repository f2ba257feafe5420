package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

func TestAFailedSyncEndsTheServerAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", example)
	conn, said := s.dialAdmin(), filepath.Join(t.TempDir(), "strace")
	const instances = 40
	name := func(i int) string { return fmt.Sprint("i", i) }
	for i := range instances {
		check(t, conn.Add(newInstance(name(i), 0)))
	}
	tracer := command(t, "strace", "-f", "-p", fmt.Sprint(s.cmd.Process.Pid), "-o", os.DevNull, "-e", "trace=fdatasync", "-e", "inject=fdatasync:error=EIO:when=2")
	startInto(t, tracer, os.DevNull, said)
	testkit.WaitFor(t, "strace to attach", func() bool { return strings.Contains(readFile(t, said), "attached") })

	deleted := 0 // strace counts for each thread, so the first delete may get through
	for conn.Del(ldap.NewDelRequest(batchInstance(name(deleted)), nil)) == nil {
		deleted++
	}
	if conn.Add(newInstance("late", 0)) == nil {
		t.Error("a write was acknowledged after the failed sync")
	}
	testkit.WaitFor(t, "the server to exit", s.hasExited)
	check(t, tracer.Wait())
	outcome{t, "serve", s.cmd.ProcessState.ExitCode(), "", s.log()}.want(1, "after a failed write or sync", "input/output error")

	conn = serveData(t, s.data).dialAdmin()
	for i := range instances {
		if exists := entryExists(t, conn, batchInstance(name(i))); i != deleted && exists != (i > deleted) {
			t.Errorf("%d deletes were acknowledged, and %s exists: %t", deleted, name(i), exists)
		}
	}
}
