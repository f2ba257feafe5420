package muster_test

import (
	"go/build"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages from the bottom. A package imports only from the
// layers below its own.
var layers = [][]string{
	{"result", "internal/util/memo", "internal/util/progress", "internal/util/textfile", "internal/util/outfile", "internal/util/version", "internal/model/nested"},
	{"internal/wire/ber", "internal/wire/datagram", "internal/wire/dnswire", "internal/wire/accept", "internal/web/repeat", "internal/audit"},
	{"internal/db/csn", "internal/db/disk", "internal/db/lease", "internal/db/turns", "internal/db/memory", "internal/render/haproxy"},
	{"internal/auth/password", "internal/auth/kerberos", "internal/auth/certificates"},
	{"schema"},
	{"ldif", "internal/model", "internal/wire/ldapwire"},
	{"internal/model/graph", "internal/db/store", "internal/db/tree", "internal/health/probe"},
	{"internal/format/configfile", "internal/format/registries"},
	{"internal/render", "internal/auth/access", "internal/db/consensus"},
	{"internal/registry"},
	{"internal/db"},
	{"internal/auth/company"},
	{"internal/auth", "internal/db/history", "internal/db/backup", "internal/syncrepl/provider", "internal/syncrepl/replica"},
	{"internal/db/watch"},
	{"internal/syncrepl", "internal/health", "internal/cluster", "internal/puppetdb", "internal/consul", "internal/web/blocking"},
	{"internal/client"},
	{"internal/client/reconcile", "internal/client/follower"},
	{"internal/sidecar"},
	{"internal/server/ldapserver", "internal/server/dnsserver", "internal/web/console"},
	{"internal/web"},
	{"internal/server", "directory"},
	{"."},
	{"internal/cli"},
	{"internal/bench"},
	{"cmd/muster", "cmd/musterbench"},
}

func layerOf(dir string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, dir) })
}

// Following imports from the program leaves out the packages that only tests use.
func TestImportsRunOneWay(t *testing.T) {
	reached := []string{"cmd/muster", "cmd/musterbench"}
	for i := 0; i < len(reached); i++ {
		dir := reached[i]
		pkg, err := build.ImportDir(dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			rest, isOurs := strings.CutPrefix(path, "example.com/muster")
			if !isOurs {
				continue
			}
			imported := filepath.Clean("." + rest)
			if layerOf(imported) < 0 {
				t.Errorf("%s is in no layer", imported)
			} else if layerOf(imported) >= layerOf(dir) {
				t.Errorf("%s imports %s, which is not below it", dir, imported)
			}
			if !slices.Contains(reached, imported) {
				reached = append(reached, imported)
			}
		}
	}
	for _, dir := range slices.Concat(layers...) {
		if !slices.Contains(reached, dir) {
			t.Errorf("%s is in a layer, but not in the program", dir)
		}
	}
}
