package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"example.com/muster/internal/testkit"
)

const discoveryPage = "discovery.md"

func inSortedLines(got outcome) outcome {
	got.stdout = strings.Join(slices.Sorted(strings.Lines(got.stdout)), "")
	return got
}

func TestTheManualsProgramsFindServices(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", example)
	recipe := func(t *testing.T, heading, language, file string) string {
		t.Helper()
		return writeFile(t, file, resolverRecipe(s, discoveryPage, heading, language, "127.0.0.1:10389", s.LDAP, "127.0.0.1:10380", s.HTTP))
	}
	t.Run("Go", func(t *testing.T) {
		got := finish(t, building(t, t.TempDir(), "go", "run", recipe(t, "Go", "go", "main.go")), "")
		clientWant(t, inSortedLines(got), "web-1.web.muster.internal. 8080", "web-2.web.muster.internal. 8080")
	})
	t.Run("Java", func(t *testing.T) {
		testkit.Program(t, "javac")
		got := run(t, "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", recipe(t, "Java", "java", "Lookup.java"))
		clientWant(t, inSortedLines(got), "SRV 0 10 8080 web-2.web.muster.internal.", "SRV 0 100 8080 web-1.web.muster.internal.", "TXT team=storefront")
	})
	t.Run("Python", func(t *testing.T) {
		clientWant(t, run(t, pythonWith(t, "ldap3"), recipe(t, "Python", "python", "lookup.py")), "beta.example.net 8080")
	})
	t.Run("curl", func(t *testing.T) {
		testkit.Program(t, "curl")
		run(t, "env", "no_proxy=*", "sh", recipe(t, "JSON", "sh", "lookup.sh")).want(0, `[{"name":"web-2",`).without("web-1")
	})
}

func TestCuratorsSerializerSpeaksToTheRESTPaths(t *testing.T) {
	t.Parallel()
	s, curator := serve(t), curatorClient(t)
	record := curator("", "write").want(0).stdout
	var names struct{ Name, ID string }
	check(t, json.Unmarshal([]byte(record), &names))
	request := func(path string, args ...string) outcome {
		return run(t, "curl", append(args, "-q", "-sS", "--fail-with-body", "--noproxy", "*", "http://"+s.HTTP+"/curator/v1/"+path)...)
	}
	path, admin := "service/"+names.Name+"/"+strings.ReplaceAll(names.ID, "/", "%2F"), "admin:"+readFile(t, s.passwordFile())
	request(path, "-X", "PUT", "-u", admin, "--json", record, "-w", "%{http_code}").want(0, "201")
	clientWant(t, curator(request("anyservice/"+names.Name, "-u", admin).want(0).stdout, "read"), "the same: https://127.0.0.11:8443/A/1")
	open := request("anyservice/"+names.Name).want(0, "uriSpec").without("payload").stdout
	clientWant(t, curator(open, "read"), "Shop_v2 A/1 127.0.0.11:8080 DYNAMIC_SEQUENTIAL enabled=true")
	request(path, "-X", "DELETE", "-u", admin).want(0)
	request(path).want(22, "404")
}
