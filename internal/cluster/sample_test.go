package cluster_test

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/muster/internal/cluster"
	"example.com/muster/internal/db/backup"
	"example.com/muster/internal/db/disk"
	"example.com/muster/internal/db/store"
	"example.com/muster/internal/registry"
	"example.com/muster/internal/testkit"
	dt "example.com/muster/internal/testkit/dbtest"
)

var writeSample = flag.Bool("write-sample", false, "write testdata/stores/cluster-L-format-N for a new format of the log or the store")

// sampleNode is a cluster of one, whose password is not in its data directory.
func sampleNode(t *testing.T) *node {
	t.Helper()
	n := plan(t, 1)[0]
	n.config.AdminPasswordFile = testkit.WriteFile(t, "password", "secret")
	return n
}

func (n *node) ldif() string {
	f := dt.Stopped(n.t)
	f.Directory = n.Directory()
	defer func() { f.Directory = nil }() // the node closes it
	return f.Dump()
}

// makeSample puts an earlier store beside the log, as a crash between the two leaves them.
func makeSample(t *testing.T, dir string) {
	n := sampleNode(t)
	n.config.Load = []string{testkit.Testdata("example.ldif")}
	nodes{n}.form()
	for i := range *cluster.KeptEntries {
		n.write(dt.Modify(webDN, fmt.Sprint("replace description: version ", i)))
	}
	testkit.WaitFor(t, "a snapshot after that of the founding", func() bool {
		kept, _ := filepath.Glob(filepath.Join(n.config.Data, "raft", "snapshots", "*"))
		return len(kept) == 1 && !strings.HasPrefix(filepath.Base(kept[0]), "1-1-")
	})
	n.stop()
	path := filepath.Join(n.config.Data, "muster.db")
	earlier, err := os.ReadFile(path)
	testkit.Check(t, err)

	n.start()
	n.write(dt.Modify(webDN, "replace description: "+strings.Repeat("in two pieces ", 20_000)))
	n.write(dt.Modify(webDN, "replace description: from the log"), dt.Delete("cn=web-3,"+webDN))
	n.write(leased("leased", 3600))
	entries := n.ldif()
	n.stop()
	testkit.Check(t, os.WriteFile(path, earlier, 0o600))

	writeZip(t, dir, n.config.Data, entries)
}

func writeZip(t *testing.T, dir, data, entries string) {
	testkit.Check(t, os.Mkdir(dir, 0o755)) // fails for formats that have their sample
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "entries.ldif"), []byte(entries), 0o644))
	file, err := os.Create(filepath.Join(dir, "data.zip"))
	testkit.Check(t, err)
	archive := zip.NewWriter(file)
	testkit.Check(t, errors.Join(archive.AddFS(os.DirFS(data)), archive.Close(), file.Close()))
}

func TestMembersOfEveryFormatOpen(t *testing.T) {
	t.Parallel()
	present := testkit.Testdata(fmt.Sprintf("stores/cluster-%d-format-%d", cluster.PieceFormat, store.Format))
	if *writeSample {
		makeSample(t, present)
	}
	samples, err := filepath.Glob(testkit.Testdata("stores/cluster-*"))
	testkit.Check(t, err)
	testkit.Equal(t, "there is a sample of the present formats", slices.Contains(samples, present), true)
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) { openSample(t, sample) })
	}
}

func unpackSample(t *testing.T, sample string) (n *node, ldif string) {
	n = sampleNode(t)
	archive, err := zip.OpenReader(filepath.Join(sample, "data.zip"))
	testkit.Check(t, err)
	testkit.Check(t, errors.Join(os.CopyFS(n.config.Data, archive), archive.Close()))
	entries, err := os.ReadFile(filepath.Join(sample, "entries.ldif"))
	testkit.Check(t, err)
	return n, string(entries)
}

func openSample(t *testing.T, sample string) {
	n, entries := unpackSample(t, sample)
	verify := func() backup.Report {
		report, err := backup.Verify(t.Context(), n.config.Data, registry.Rules(dt.Zone))
		testkit.Check(t, err)
		return report
	}
	before := verify()
	testkit.Equal(t, "leases in the store alone", before.Leases, 0)

	n.start()
	testkit.WaitFor(t, "the log to be applied", func() bool { return n.has("cn=leased," + webDN) })
	testkit.Equal(t, "the entries", n.ldif(), entries)
	testkit.Equal(t, "revisions from the log", n.Directory().Snapshot().Revision()-before.Revision, 3)
	n.write(instance("later"))
	n.stop()
	testkit.Equal(t, "leases", verify().Leases, 1)
}

// makeKilledSample copies the directory of a node that is running, and has its last writes only in the journals.
func makeKilledSample(t *testing.T, dir string) {
	n := sampleNode(t)
	n.config.Load = []string{testkit.Testdata("example.ldif")}
	nodes{n}.form()
	n.write(dt.Modify(webDN, "replace description: from the journal"), dt.Delete("cn=web-3,"+webDN))
	n.write(leased("leased", 3600))
	writeZip(t, dir, n.config.Data, n.ldif())
}

func TestAMemberThatWasKilledOpens(t *testing.T) {
	t.Parallel()
	sample := testkit.Testdata("stores/killed-1-format-3")
	if *writeSample {
		makeKilledSample(t, sample)
	}
	for _, without := range []string{"", "muster.journal"} { // the store then gets its last writes from Raft's journal
		n, entries := unpackSample(t, sample)
		if without != "" {
			testkit.Check(t, os.WriteFile(filepath.Join(n.config.Data, without), make([]byte, disk.JournalSize), 0o600))
		}
		report, err := backup.Verify(t.Context(), n.config.Data, registry.Rules(dt.Zone))
		testkit.Check(t, err)
		testkit.Equal(t, "the store has the lease", report.Leases == 1, without == "")

		n.start()
		testkit.WaitFor(t, "the log to be applied", func() bool { return n.has("cn=leased," + webDN) })
		testkit.Equal(t, "the entries", n.ldif(), entries)
		n.write(instance("later"))
	}
}
