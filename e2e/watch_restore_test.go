package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestWatchAdmitsARestore(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", writeFile(t, "web.ldif", registryLDIF("web")))
	s.addEntries(registryLDIF("kept/web"))
	backup := s.muster("", "backup", "-").want(0).stdout
	s.addEntries(registryLDIF("lost/web"))
	since := func(s *server) string { return fmt.Sprint(s.metric("muster_revision")) }
	seen := since(s)
	s.stop()

	s = serveData(t, backupRestore(t, backup))
	restored := since(s)
	s.addEntries(registryLDIF("new/web"))
	startWatch(t, s.url(), "--since", seen).wantEvents("gap", "present kept.web", "present new.web")
	startWatch(t, s.url(), "--since", "1").wantEvents("gap", "present kept.web", "present new.web")
	startWatch(t, s.url(), "--since", restored).wantEvents("arrived new.web")
}

func TestWatchAdmitsADataDirectoryThatWasPutBack(t *testing.T) {
	t.Parallel()
	s := serveEntries(t, registryLDIF("web"), registryLDIF("kept/web"))
	earlier := filepath.Join(t.TempDir(), "data")
	check(t, os.CopyFS(earlier, os.DirFS(s.data)))
	watch := startWatch(t, s.url())
	common := watch.wantEvents("present kept.web")[0].Position
	s.addEntries(registryLDIF("lost/web"))
	lost := watch.wantEvents("arrived lost.web")[0].Position

	s = serveData(t, earlier)
	s.addEntries(registryLDIF("new/web"))
	startWatch(t, s.url(), "--since", lost).wantEvents("gap", "present kept.web", "present new.web")
	startWatch(t, s.url(), "--since", common).wantEvents("arrived new.web")
}
