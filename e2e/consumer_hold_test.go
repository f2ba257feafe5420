package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// consumerInstances returns count instances of web, named by the prefix and a number.
func consumerInstances(prefix string, count int, lines ...string) (ldif string) {
	for i := range count {
		ldif += consumerInstance(fmt.Sprint(prefix, i), consumerWeb, lines...)
	}
	return ldif
}

func (p *consumerSlapd) dataFile() string {
	return filepath.Join(regexp.MustCompile(`(?m)^directory (.*)$`).FindStringSubmatch(readFile(p.t, p.config))[1], "data.mdb")
}

// restartWith replaces a piece of the configuration.
func (p *consumerSlapd) restartWith(old, replacement string) {
	p.t.Helper()
	p.kill()
	p.configure(old, replacement)
	p.launch()
}

func TestAStoreWithItsOwnEntriesIsNotReplaced(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	flags := consumerFlags(t, p.url)
	s := serve(t)
	s.admin("ldapadd", registryLDIF("own")).want(0)
	s.stop()
	wantNoStart(t, s.data, flags, 1, "cn=own,"+services, "--replicate-overwrite")
	s = serveData(t, s.data)
	s.admin("ldapsearch", "", "-b", "cn=own,"+services).want(0)
	s.stop()
	serveData(t, s.data, append(flags, "--replicate-overwrite")...).consumerConverge(p, suffix)

	unused := serve(t) // the standard containers are nobody's work
	unused.stop()
	serveData(t, unused.data, flags...).consumerConverge(p, suffix)
}

func TestARefreshWithoutACookieIsNotStored(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	p.change(consumerInstance("a", consumerWeb))
	s := consumerServe(t, consumerFlags(t, p.url))
	before := consumerDump(s.dialAdmin(), suffix)

	// A slapd that also consumes makes no contextCSN by itself. Its own provider is stopped.
	peer := consumerStartSlapd(t, "")
	peer.kill()
	p.kill()
	dump := regexp.MustCompile(`(?m)^contextCSN: .*\n`).ReplaceAllString(run(t, "slapcat", "-f", p.config).want(0).stdout, "")
	check(t, os.Remove(p.dataFile()))
	consumes := peerDirective(peer.url, suffix, adminDN)
	p.configure("overlay syncprov", consumes+"overlay syncprov")
	finish(t, command(t, "slapadd", "-f", p.config), dump).want(0)
	p.launch()
	s.consumerAwaitLog("without a cookie")
	wantList(t, "the copy", consumerDump(s.dialAdmin(), suffix), before...)
	s.consumerWantMetric("replica_held_entries", 0) // there is nothing to accept

	p.restartWith(consumes, "")
	p.change(consumerInstance("b", consumerWeb))
	s.consumerConverge(p, suffix)
}

const hideInstances = "access to filter=(objectClass=musterInstance) by * none\naccess to * by * read\n"

func TestARefreshThatDeletesMuchIsHeld(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	p.change(consumerInstances("a", 8) + companyPeople)
	flags := []string{"--replicate-from", p.url}
	s := consumerServe(t, append(flags, "--replicate-compare-interval", "100ms"))
	s.muster("", "replica", "accept").want(1, "no refresh is held")
	p.restartWith("overlay syncprov", hideInstances+"overlay syncprov")
	s.consumerAwaitState("held")
	s.consumerAwaitLog("muster replica accept")
	s.consumerWantMetric("replica_held_entries", 8)
	s.dig("a3.web.muster.internal", "+short").want(0, "192.0.2.7")

	p.restartWith(hideInstances, "")
	s.consumerAwaitState("following")
	s.consumerWantMetric("replica_held_entries", 0)

	p.restartWith("overlay syncprov", hideInstances+"overlay syncprov")
	s.consumerAwaitState("held")
	s.stop()
	s = serveData(t, s.data, flags...) // its cookie is good, and no comparison is due
	s.consumerWantMetric("replica_held_entries", 8)
	s.consumerAwaitLog("muster replica accept")
	s.dig("a3.web.muster.internal", "+short").want(0, "192.0.2.7")
	s.muster("", "replica", "accept").want(0, "deletes 8")
	s.consumerAwaitName("a3.web", false)
	s.consumerWantMetric("replica_held_entries", 0)
}

func TestAClusterHoldsARefreshFromAStaleServer(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	p.change(consumerInstances("a", 8, "musterPort: 80"))
	p.kill()
	stale := readFile(t, p.dataFile())
	p.launch()
	changes := ""
	for i := range 8 {
		changes += consumerReplace(fmt.Sprintf("cn=a%d,%s", i, consumerWeb), "musterPort", "81")
	}
	p.change(changes)
	c := trioServe(t, consumerFlags(t, p.url)...)
	p.kill()
	check(t, os.WriteFile(p.dataFile(), []byte(stale), 0o600))
	p.launch()
	for _, n := range c.nodes {
		n.consumerAwait("replica_held_entries", 8)
	}

	leader, _ := c.roles()
	leader.stop()
	leader, followers := c.roles()
	leader.consumerAwaitLog("muster replica accept")
	followers[0].dig("a3.web.muster.internal", "SRV", "+short").want(0, " 81 ")
	followers[0].muster("", "replica", "accept").want(0, "rolls back 8")
	followers[0].consumerConverge(p, suffix)
	followers[0].consumerWantMetric("replica_held_entries", 0)
}
