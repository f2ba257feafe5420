package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

const (
	slapdSchemas  = "/etc/ldap/schema"
	slapdPassword = "secret"
)

// slapd is an OpenLDAP database with Muster's suffix, admin and schema.
type slapd struct {
	t      *testing.T
	config string
	url    string
}

// newSlapd configures an empty database; more is added to its section.
func newSlapd(t *testing.T, more string) *slapd {
	t.Helper()
	testkit.Program(t, "slapd")
	if _, err := os.Stat(filepath.Join(slapdSchemas, "core.schema")); err != nil {
		testkit.Missing(t, "Debian's slapd")
	}
	musterSchema := writeFile(t, "muster.schema", run(t, "muster", "schema").want(0).stdout)
	return &slapd{t: t, config: writeFile(t, "slapd.conf", fmt.Sprintf(`
include %[1]s/core.schema
include %[1]s/cosine.schema
include %[1]s/nis.schema
include %[1]s/inetorgperson.schema
include %[2]s
modulepath /usr/lib/ldap
moduleload back_mdb
sizelimit unlimited
database mdb
dbnosync
maxsize 1073741824
suffix "%[3]s"
rootdn "%[4]s"
rootpw %[5]s
directory %[6]s
%[7]s
`, slapdSchemas, musterSchema, suffix, adminDN, slapdPassword, t.TempDir(), more))}
}

// start serves the database on loopback until the test ends.
func (s *slapd) start() *slapd {
	s.t.Helper()
	s.url = "ldap://" + freeAddress(s.t)
	cmd := command(s.t, "slapd", "-d", "0", "-f", s.config, "-h", s.url)
	check(s.t, cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	testkit.WaitFor(s.t, "slapd", func() bool {
		conn, err := ldap.DialURL(s.url)
		return err == nil && conn.Close() == nil
	})
	return s
}

// freeAddress is for programs that cannot be given port 0.
func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}
