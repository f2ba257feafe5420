package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"example.com/muster/internal/testkit"
)

func TestResolverHAProxyFollowsInstances(t *testing.T) {
	t.Parallel()
	s, front := serve(t), freeAddress(t)
	entry := func(name string, priority int) string {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) }))
		t.Cleanup(site.Close)
		return fmt.Sprintf("dn: cn=%s,cn=web,%s\nobjectClass: musterInstance\ncn: %[1]s\nipHostNumber: 127.0.0.1\nmusterPort: %[3]s\nmusterPriority: %d\n\n",
			name, services, checkPort(site.Listener.Addr().String()), priority)
	}
	register := func(name string) { s.admin("ldapadd", entry(name, 0)).want(0) }
	// The sites keep running, so only DNS can take one out.
	await := func(want ...string) {
		t.Helper()
		testkit.WaitFor(t, fmt.Sprint("requests to reach just ", want), func() bool {
			reached := map[string]bool{}
			for range 2*len(want) + 10 {
				status, body := httpGet(t, front, "/")
				if status != http.StatusOK {
					body = fmt.Sprint(status)
				}
				reached[body] = true
			}
			return slices.Equal(slices.Sorted(maps.Keys(reached)), want)
		})
	}
	s.admin("ldapadd", "dn: cn=web,"+services+"\nobjectClass: musterService\ncn: web\n").want(0)
	register("a")
	config := writeFile(t, "haproxy.cfg", resolverRecipe(s, resolverPage, "HAProxy", "haproxy", "127.0.0.1:8000", front))
	checkDaemon(t, command(t, "haproxy", "-db", "-n", "100", "-f", config), front)
	await("a")
	register("b")
	await("a", "b")
	s.muster("", "disable", "web", "a").want(0)
	await("b")
	s.admin("ldapdelete", "", "cn=b,cn=web,"+services).want(0)
	await("503")
	s.muster("", "enable", "web", "a").want(0)
	await("a")

	var fleet []string
	backups := entry("spare", 2)
	for i := range 60 {
		fleet = append(fleet, fmt.Sprintf("web-%02d", i))
		backups += entry(fleet[i], 1)
	}
	s.admin("ldapadd", backups).want(0)
	register("c")
	await("a", "c")
	s.admin("ldapdelete", "", "cn=a,cn=web,"+services, "cn=c,cn=web,"+services).want(0)
	await(fleet...)
}
