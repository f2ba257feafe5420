package operating

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	asn1 "github.com/go-asn1-ber/asn1-ber"
	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/db/store"
	"example.com/muster/internal/testkit"
	"example.com/muster/internal/testkit/harness"
	"example.com/muster/internal/wire/ldapwire"
)

func backupChunk(conn *ldap.Conn, offset int) (string, error) {
	value := asn1.NewSequence("")
	value.AppendChild(asn1.NewInteger(asn1.ClassUniversal, asn1.TypePrimitive, asn1.TagInteger, offset, ""))
	response, err := conn.Extended(ldap.NewExtendedRequest(ldapwire.BackupOID, value))
	if err != nil {
		return "", err
	}
	return response.Value.Data.String(), nil
}

func backupFilesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	files, err := os.ReadDir(dir)
	testkit.Check(t, err)
	for _, file := range files {
		names = append(names, file.Name())
	}
	return names
}

func backupCSNs(t *testing.T, conn *ldap.Conn) (sorted []string) {
	t.Helper()
	found, err := conn.Search(harness.Subtree(harness.Suffix, harness.AnyEntry, "entryCSN"))
	testkit.Check(t, err)
	for _, entry := range found.Entries {
		sorted = append(sorted, entry.GetAttributeValue("entryCSN"))
	}
	slices.Sort(sorted)
	return sorted
}

func TestRestoreSupersedesTheLostServer(t *testing.T) {
	t.Parallel()
	extra := testkit.WriteFile(t, "extra.schema", "objectclass ( 1.3.6.1.4.1.32473.1 NAME 'backedUp' AUXILIARY )\n")
	lost := harness.Serve(t, "--load", harness.ExampleFile, "--schema", extra)
	conn := lost.DialAdmin()
	testkit.Check(t, conn.Add(harness.NewBatchInstance("leased", 3600)))
	lost.Muster(harness.RoleLDIF("extra", "objectClass: backedUp"), "import", "-").Want(0)
	kept := []string{"*", "entryUUID", "creatorsName", "createTimestamp", "modifiersName", "modifyTimestamp"}
	before, file := harness.Contents(t, conn, kept...), testkit.WriteFile(t, "backup", "an older one")
	testkit.Check(t, os.Chmod(file, 0o644))
	lost.Muster("", "backup", file).Want(0, "wrote a backup")
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the backup is %v, %v", info, err)
	}
	for i := range 30 {
		testkit.Check(t, conn.Add(harness.NewBatchInstance(fmt.Sprint("later", i), 0)))
	}
	lostSerial, lostCSN := lost.SOASerial(), slices.Max(backupCSNs(t, conn))
	lost.Kill()

	data := filepath.Join(t.TempDir(), "data")
	harness.Run(t, "muster", "restore", file, "--data", data).Want(0, "restored")
	harness.WantList(t, "the restored files", backupFilesIn(t, data), "muster.db")
	s := harness.ServeData(t, data)
	conn = s.DialAdmin()
	harness.WantSameText(t, harness.Contents(t, conn, kept...), before)
	if serial := s.SOASerial(); int32(serial-lostSerial) <= 0 {
		t.Errorf("the serial %d is not ahead of %d", serial, lostSerial)
	}
	csns := backupCSNs(t, conn)
	if csns[0] <= lostCSN || !strings.HasSuffix(csns[0], "#04d#000000") {
		t.Errorf("the CSN %s does not follow %s", csns[0], lostCSN)
	}
	testkit.Check(t, harness.RenewLease(conn, harness.BatchInstanceDN("leased")))
	s.Stop()

	st, err := store.OpenReadOnly(data)
	testkit.Check(t, err)
	defer st.Close()
	var logged []string
	testkit.Check(t, st.Changes(0, func(change store.Change) error {
		logged = append(logged, change.CSN)
		return nil
	}))
	if history := len(logged) - len(csns); history < 2 || !slices.Equal(logged[history:history+len(csns)], csns) {
		t.Errorf("the log is not the two earlier writes and then the restamps:\n%q\n%q", logged, csns)
	}
}

func TestARestoredLeaderIsNotFencedOut(t *testing.T) {
	t.Parallel()
	const service = "cn=db,ou=services," + harness.Suffix
	epochOf := func(conn *ldap.Conn) uint64 {
		found, err := conn.Search(harness.Subtree(service, "(musterEpoch=*)", "musterEpoch"))
		testkit.Check(t, err)
		epoch, err := strconv.ParseUint(found.Entries[0].GetAttributeValue("musterEpoch"), 10, 64)
		testkit.Check(t, err)
		return epoch
	}
	lost := harness.Serve(t)
	lost.Muster("dn: "+service+"\nobjectClass: musterService\nmusterRankBy: version desc\n", "import", "-").Want(0)
	lost.Muster("", "register", "db", "--static", "--name", "old", "--port", "1", "--metric", "version=1").Want(0)
	backup := lost.Muster("", "backup", "-").Want(0).Stdout
	lost.Muster("", "register", "db", "--static", "--name", "new", "--port", "1", "--metric", "version=2").Want(0)
	highest := epochOf(lost.DialAdmin())
	lost.Kill()

	if epoch := epochOf(harness.ServeData(t, harness.Restore(t, backup)).DialAdmin()); epoch <= highest {
		t.Errorf("the epoch went from %d to %d", highest, epoch)
	}
}

func TestBackupsUnderWritesAreConsistent(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, "--load", harness.ExampleFile)
	// Each writer adds its instances in order, so a consistent state has no gap.
	var writing sync.WaitGroup
	var stop atomic.Bool
	var acknowledged [3]atomic.Int64
	halt := func() { stop.Store(true); writing.Wait() }
	defer halt()
	for w := range acknowledged {
		conn := s.DialAdmin()
		writing.Go(func() {
			for i := 0; !stop.Load(); i++ {
				if err := conn.Add(harness.NewBatchInstance(fmt.Sprintf("w%d-%06d", w, i), i%2*3600)); err != nil {
					t.Error(err)
					return
				}
				acknowledged[w].Add(1)
			}
		})
	}
	var backups [2]string
	var atLeast [len(backups)][len(acknowledged)]int64
	for round := range backups {
		for w := range acknowledged {
			testkit.WaitFor(t, "writes", func() bool { return acknowledged[w].Load() > int64(10*(round+1)) })
			atLeast[round][w] = acknowledged[w].Load()
		}
		backups[round] = s.Muster("", "backup", "-").Want(0).Stdout
	}
	halt()
	for round, backup := range backups {
		conn := harness.ServeData(t, harness.Restore(t, backup)).DialAdmin()
		for w, least := range atLeast[round] {
			names := harness.FoundNames(t, conn, harness.BatchDN, fmt.Sprintf("(cn=w%d-*)", w))
			if int64(len(names)) < least || names[len(names)-1] != harness.BatchInstanceDN(fmt.Sprintf("w%d-%06d", w, len(names)-1)) {
				t.Errorf("after %d acknowledged writes, backup %d holds %q", least, round, names)
			}
		}
	}
}

func TestWritesGoOnWhileABackupClientStalls(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, "--load", harness.ExampleFile)
	noise := make([]byte, 300<<10) // does not compress, so it takes several chunks
	rand.Read(noise)
	s.Muster(harness.RoleLDIF("noise", "description: "+base64.StdEncoding.EncodeToString(noise)), "import", "-").Want(0)
	writer, stalled, vanishing := s.DialAdmin(), s.DialAdmin(), s.DialAdmin()
	before := harness.Contents(t, writer, "*")
	backup, err := backupChunk(stalled, 0)
	testkit.Check(t, err)
	_, err = backupChunk(vanishing, 0)
	testkit.Check(t, err)
	for i := range 30 {
		testkit.Check(t, writer.Add(harness.NewBatchInstance(fmt.Sprint("meanwhile", i), 0)))
	}
	harness.WantList(t, "the server's files", backupFilesIn(t, s.Data), "admin.dn", "admin.key", "admin.password", "muster.db", "muster.journal")
	_, err = backupChunk(writer, 0)
	harness.WantRefusal(t, err, ldap.LDAPResultBusy, "backups are in progress")
	testkit.Check(t, vanishing.Close())
	testkit.WaitFor(t, "the vanished client's backup to go", func() bool {
		_, err := backupChunk(writer, 0)
		return err == nil
	})
	for chunk := backup; chunk != ""; backup += chunk {
		chunk, err = backupChunk(stalled, len(backup))
		testkit.Check(t, err)
	}
	harness.WantSameText(t, harness.Contents(t, harness.ServeData(t, harness.Restore(t, backup)).DialAdmin(), "*"), before)
}

func TestAnIdleBackupIsDropped(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, "--snapshot-timeout", "200ms")
	// The server keeps two, so four can start only once the first two have gone.
	conns := []*ldap.Conn{s.DialAdmin(), s.DialAdmin(), s.DialAdmin(), s.DialAdmin()}
	sizes := make([]int, len(conns))
	for i, conn := range conns {
		testkit.WaitFor(t, "room for a backup", func() bool {
			chunk, err := backupChunk(conn, 0)
			sizes[i] = len(chunk)
			return err == nil
		})
	}
	_, err := backupChunk(conns[0], sizes[0])
	harness.WantRefusal(t, err, ldap.LDAPResultAdminLimitExceeded, "--snapshot-timeout")
}

func TestOnlyAdminsTakeBackups(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t)
	s.Muster(harness.AccountLDIF("eve", "eve"), "import", "-").Want(0)
	file := testkit.WriteFile(t, "backup", "an older one")
	s.Muster("", "backup", file, "--bind-dn", "eve", "--password-file", testkit.WriteFile(t, "password", "eve")).Want(1, "only an admin")
	s.Muster("", "backup", filepath.Dir(file)).Want(1, "not a regular file")
	harness.WantSameText(t, harness.ReadFile(t, file), "an older one")
	harness.WantList(t, "the files beside it", backupFilesIn(t, filepath.Dir(file)), "backup")
	_, err := backupChunk(s.Dial(), 0)
	harness.WantRefusal(t, err, ldap.LDAPResultInsufficientAccessRights, "only an admin")
	_, err = backupChunk(s.DialAdmin(), 7)
	harness.WantRefusal(t, err, ldap.LDAPResultUnwillingToPerform, "start at 0")

	s.Muster("", "group", "add", "admins", "eve").Want(0)
	eve := s.DialAs("eve")
	chunk, err := backupChunk(eve, 0)
	testkit.Check(t, err)
	s.Muster("", "group", "remove", "admins", "eve").Want(0)
	_, err = backupChunk(eve, len(chunk))
	harness.WantRefusal(t, err, ldap.LDAPResultInsufficientAccessRights, "only an admin")
}

func TestRestoreRefusals(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, "--load", harness.ExampleFile)
	backup, data := s.Muster("", "backup", "-").Want(0).Stdout, t.TempDir()
	flipped := func(at int) string { return backup[:at] + string([]byte{^backup[at]}) + backup[at+1:] }
	for _, bad := range []struct{ content, message string }{
		{"", "not a Muster backup"},
		{harness.ReadFile(t, harness.ExampleFile), "not a Muster backup"},
		{backup[:len(backup)/2], "cut short"},
		{backup[:len(backup)-1], "cut short"},
		{flipped(len(backup) / 2), "damaged"},
		{flipped(len(backup) - 6), "damaged"},
		{backup + "and more at its end", "damaged"},
		{strings.Replace(backup, harness.FirstLine(backup), "muster backup 999", 1), "run a newer Muster"},
	} {
		harness.Run(t, "muster", "restore", testkit.WriteFile(t, "bad", bad.content), "--data", data).Want(1, bad.message)
		harness.WantList(t, "what a refusal leaves", backupFilesIn(t, data))
	}
	file := testkit.WriteFile(t, "backup", backup)
	harness.Run(t, "muster", "restore", file, "--data", data, "--max-write-rate", "100000000").Want(1, "--max-write-rate below")
	harness.Run(t, "muster", "restore", file, "--data", data, "--max-write-rate", "0").Want(1, "at least 1")
	harness.WantList(t, "what a refusal leaves", backupFilesIn(t, data))

	harness.Run(t, "muster", "restore", file, "--data", s.Data).Want(1, "in use")
	s.Stop()
	stored := harness.ReadFile(t, filepath.Join(s.Data, "muster.db"))
	harness.Run(t, "muster", "restore", file, "--data", s.Data).Want(1, "already holds a store")
	if harness.ReadFile(t, filepath.Join(s.Data, "muster.db")) != stored {
		t.Error("a refused restore changed the store")
	}
}
