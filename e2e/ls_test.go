package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

// lsRows returns the lines of a table, with single spaces between the cells.
func (s *server) lsRows(args ...string) (rows []string) {
	s.t.Helper()
	for line := range strings.Lines(s.muster("", append([]string{"ls"}, args...)...).want(0).stdout) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	return rows
}

func (s *server) lsJSON(args ...string) (rows []string) {
	s.t.Helper()
	var items []json.RawMessage
	check(s.t, json.Unmarshal([]byte(s.muster("", append([]string{"ls", "--json"}, args...)...).want(0).stdout), &items))
	for _, item := range items {
		compact, err := json.Marshal(item)
		check(s.t, err)
		rows = append(rows, string(compact))
	}
	return rows
}

func TestLs(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", example)
	wantList(t, "services", s.lsRows(), "SERVICE SERVING INSTANCES", "batch 0 0", "hbase.analytics 1 1", "web 2 3", "zookeeper 1 1")
	for _, name := range []string{"web", "WEB"} {
		wantList(t, name, s.lsRows(name), "INSTANCE HOST ADDRESSES PORT SERVING LEASE TAGS",
			"web-1 alpha.example.net 192.0.2.11 8080 yes - eu",
			"web-2 beta.example.net 192.0.2.12,2001:db8::12 8080 yes - eu,canary",
			"web-3 - 192.0.2.13 8080 no (status is draining) - -")
	}
	wantList(t, "endpoints", s.lsRows("--endpoints", "hbase.analytics"), "SERVICE INSTANCE ENDPOINT URI SERVING OPTIONS",
		"hbase.analytics master-1 ui http://198.51.100.7:16010/master-status yes -",
		"hbase.analytics master-1 jmx tcp://198.51.100.7:10101 yes scope=internal")
	for _, name := range []string{"absent", "analytics", "web-1.web", "web..", "a,b"} {
		s.muster("", "ls", name).want(1, "no service "+name)
	}

	s.muster(strings.Replace(leasedLDIF, "192.0.2.50", "2001:db8::50\nmusterEndpoint: ui=https://:8443/\nmusterEndpoint: home=http:///x", 1), "import", "-").want(0)
	s.muster("", "ls", "--endpoints").want(0, "https://[2001:db8::50]:8443/", "http://[2001:db8::50]/x", "http://alpha.example.net:9100/metrics")
	if lease := strings.Fields(s.lsRows("batch")[1])[5]; !strings.HasSuffix(lease, "s") {
		t.Errorf("the lease shows as %q", lease)
	}
}

func TestLsAsJSON(t *testing.T) {
	t.Parallel()
	s := serve(t, "--load", example)
	wantList(t, "services", s.lsJSON()[:2], `{"name":"batch","serving":0,"instances":0}`, `{"name":"hbase.analytics","serving":1,"instances":1}`)
	wantList(t, "an instance", s.lsJSON("web")[:1], `{"service":"web","name":"web-1","host":"alpha.example.net","addresses":["192.0.2.11"],`+
		`"port":8080,"status":"up","serving":true,"tags":["eu"],"meta":{"version":"2.4.1"}}`)
	wantList(t, "a bare instance", s.lsJSON("zookeeper"), `{"service":"zookeeper","name":"zk-1","host":"zk1.example.net","addresses":[],`+
		`"port":2181,"status":"up","serving":true,"tags":[],"meta":{}}`)
	wantList(t, "an endpoint", s.lsJSON("web", "--endpoints")[:1],
		`{"service":"web","instance":"web-1","name":"metrics","uri":"http://alpha.example.net:9100/metrics","options":[],"serving":true}`)
	wantSameText(t, s.muster("", "ls", "batch", "--json").want(0).stdout, "[]\n")
}
