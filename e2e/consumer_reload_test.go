package e2e

import (
	"fmt"
	"testing"
	"time"

	"example.com/muster/internal/testkit"
)

// peerDirective has a database copy from another slapd.
func peerDirective(peer, base, rootDN string) string {
	return fmt.Sprintf("syncrepl rid=002 provider=%s type=refreshAndPersist retry=\"1 +\" searchbase=%q bindmethod=simple binddn=%q credentials=%s\n",
		peer, base, rootDN, slapdPassword)
}

func TestConsumerGoesOnPastASizeLimit(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	p.restartWith("sizelimit unlimited", "sizelimit 5")
	p.change(consumerInstances("a", 20))
	flags := []string{"--replicate-from", p.url}
	s := consumerServe(t, flags)
	s.consumerConverge(p, suffix)
	p.change(consumerInstances("b", 8))
	s.consumerConverge(p, suffix)
	s.consumerWantMetric("replica_comparisons_total", 1)
	s.stop()
	p.change(consumerInstances("c", 8) + "dn: cn=a3," + consumerWeb + "\nchangetype: delete\n\n")
	s = serveData(t, s.data, flags...)
	s.consumerConverge(p, suffix)

	// Without the right to search by UUID every part would be empty.
	before := consumerDump(s.dialAdmin(), suffix)
	s.stop()
	p.restartWith("overlay syncprov", "access to attrs=entryUUID by * none\naccess to * by * read\noverlay syncprov")
	s = serveData(t, s.data, append(flags, "--replicate-compare-interval", "1ms")...)
	s.consumerAwaitLog("size=unlimited")
	wantList(t, "the copy", consumerDump(s.dialAdmin(), suffix), before...)
}

func TestConsumerResumesWithSeveralServerIDs(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	p.restartWith("serverID 1", "serverID 2")
	p.change(consumerInstance("a", consumerWeb))
	flags := consumerFlags(t, p.url)
	s := consumerServe(t, flags)
	p.change(consumerInstance("b", consumerWeb)) // whose cookie names one server
	s.consumerAwaitName("b.web", true)
	s.stop()
	p.change(consumerInstance("c", consumerWeb) + "dn: cn=a," + consumerWeb + "\nchangetype: delete\n\n")
	s = serveData(t, s.data, flags...)
	s.consumerConverge(p, suffix)
	s.consumerWantMetric("replica_comparisons_total", 0)
}

func TestAHiddenParentCausesNoReload(t *testing.T) {
	t.Parallel()
	const team = "ou=team," + services
	const db = "cn=db," + team
	p := consumerStartSlapd(t, `access to dn.base="`+team+`" by * none`+"\naccess to * by * read\n")
	p.change("dn: " + team + "\nobjectClass: organizationalUnit\n\ndn: " + db + "\nobjectClass: musterService\n\n" + consumerInstance("d", db))
	flags := []string{"--replicate-from", p.url}
	s := consumerServe(t, flags)
	p.change(consumerReplace(db, "description", "x") + consumerReplace("cn=d,"+db, "description", "x") + consumerInstance("a", consumerWeb))
	s.consumerAwaitName("a.web", true)
	p.change(consumerInstance("b", consumerWeb))
	s.consumerAwaitName("b.web", true)
	s.consumerWantMetric("replica_comparisons_total", 1)

	s.stop()
	p.change(consumerInstance("c", consumerWeb))
	s = serveData(t, s.data, flags...) // the present phase lists the children
	s.consumerAwaitState("following")
	s.consumerAwaitName("c.web", true)
	s.consumerWantMetric("replica_comparisons_total", 0)

	p.restartWith(`access to dn.base="`+team+`" by * none`, "")
	p.change(consumerReplace("cn=d,"+db, "description", "y"))
	s.consumerAwaitName("d.db.team", true)
}

func TestTheLagOutlastsARestart(t *testing.T) {
	t.Parallel()
	p := consumerStartSlapd(t, "")
	flags := consumerFlags(t, p.url)
	s := consumerServe(t, flags)
	p.kill()
	lost := time.Now()
	testkit.WaitFor(t, "some lag", func() bool { return time.Since(lost) > 300*time.Millisecond })
	s.stop()
	s = serveData(t, s.data, flags...)
	least := time.Since(lost).Seconds()
	if lag := s.consumerMetric("replica_lag_seconds"); lag < least {
		t.Errorf("the lag is %v s, though the provider has been away for %v s", lag, least)
	}
}
