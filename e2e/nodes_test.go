package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"example.com/muster/internal/testkit"
)

const (
	replaceCatalog = "/pdb/cmd/v1?command=replace_catalog&version=9&certname="
	exportedHosts  = `["and",["=","type","Host"],["=","exported",true]]`
)

func resourcesWhere(query string) string {
	return "/pdb/query/v4/resources?query=" + url.QueryEscape(query)
}

func TestCatalogCommandsAndTheirRoutesAgree(t *testing.T) {
	t.Parallel()
	s := serveNodes(t)
	web1 := s.certified("web1") // which is no account
	large := fmt.Sprintf(`{"type":"File","title":"/large","parameters":{"content":%q}}`, strings.Repeat("0123456789", 30_000))
	web1.catalog(catalogOf("web1", hostResource("a", "1", true), large), "put", "-").want(0, "stored the catalog of web1: added 2 resources, changed 0, removed 0")
	first := fmt.Sprint(nodeVersions(web1, "web1")[0].Revision)
	web1.https("PUT", "/v1/nodes/web1/catalog", catalogOf("", hostResource("a", "2", true), hostResource("b", "3", false))).want(200, `"added":1,"changed":1,"removed":1`)
	web1.catalog("", "put", "web1", writeFile(t, "facts.json", `{"values":{"cores":2}}`), "--json").want(0, `"kind": "facts"`)
	web1.https("PUT", "/v1/nodes/web1/facts", `{"values":{"cores":4}}`).want(200)
	web1.https("GET", "/pdb/query/v4/nodes/web1/facts", "").want(200, `"name":"cores","value":4`)

	for _, c := range []struct{ command, route, holds string }{
		{"get web1", "catalog", `"ip":"2"`},
		{"get web1 --at " + first, "catalog?at=" + first, `"ip":"1"`},
		{"facts web1", "facts", `"values":{"cores":4}`},
		{"versions web1 --json", "catalog/versions", `"revision":` + first},
		{"diff web1 --json", "catalog/diff", `"before":"1","after":"2"`},
		{"diff web1 1 " + first + " --json", "catalog/diff?from=1&to=" + first, `"title":"/large","change":"added"`},
	} {
		printed := web1.catalog("", strings.Fields(c.command)...).want(0).stdout
		served := web1.https("GET", "/v1/nodes/web1/"+c.route, "").want(200, c.holds).stdout
		diffEqual(t, c.command, strings.Join(strings.Fields(printed), "")+"\n", served)
	}
	web1.https("GET", "/v1/nodes/web1/catalog/diff?to="+first, "").want(200, `"title":"/large","change":"added"`)
	web1.catalog("", "diff", "web1").want(0, "- File[/large]\n", "~ Host[a]\n    - ip => \"1\"\n    + ip => \"2\"\n+ Host[b]\n")
	web1.catalog(`{"producer_timestamp":"2020-01-01T00:00:00Z","resources":[]}`, "put", "web1", "-").want(0, "changed nothing")
	web1.catalog("{\n\"resources\": [,]}", "put", "web1", "-").want(1, "line 2")
	web1.catalog("", "put", "web1", "-").want(1, "it is empty")
	web1.catalog(catalogOf(""), "put", "-").want(1, "name the node")
	web1.catalog("", "get", "web1", "--at", "999999").want(1, "in the future")
	web1.https("GET", "/v1/nodes/web1/catalog?at=soon", "").want(400, "soon")
	web1.catalog("", "deactivate", "web1").want(0, "deactivated web1")
	web1.https("GET", resourcesWhere(exportedHosts), "").want(200, "[]")
}

func TestWhoMayWriteAndReadANode(t *testing.T) {
	t.Parallel()
	s := serveNodes(t)
	compiler, other, account, nobody := s.certified("compiler"), s.certified("web2"), s.certified("mallory"), certified{tlsServer: s}
	compiler.https("POST", replaceCatalog+"web1", catalogOf("web1", hostResource("shared", "1", true), hostResource("private", "2", false))).want(200, `"uuid"`)
	compiler.catalog(catalogOf("db"), "put", "-").want(0)
	compiler.https("GET", resourcesWhere(`["=","type","Host"]`), "").want(200, "private")

	for _, stranger := range []certified{other, account} {
		stranger.https("POST", replaceCatalog+"web1", catalogOf("web1")).want(403, "own certificate")
		stranger.https("POST", "/pdb/cmd/v1?command=deactivate_node&version=3&certname=web1", "{}").want(403)
		stranger.https("PUT", "/v1/nodes/web1/facts", `{"values":{}}`).want(403)
		for _, route := range []string{"catalog", "catalog?at=5", "catalog/versions", "catalog/diff", "facts"} {
			stranger.https("GET", "/v1/nodes/web1/"+route, "").want(404)
		}
		stranger.https("GET", resourcesWhere(exportedHosts), "").want(200, "shared").without("private")
		stranger.https("GET", resourcesWhere(`["or",["=","exported",true],["=","type","Host"]]`), "").want(403)
	}
	other.catalog(catalogOf("web1"), "put", "-").want(1, "own certificate")
	other.catalog("", "get", "web1").want(1, "there is no catalog of web1")
	other.catalog("", "deactivate", "web1").want(1)
	other.https("POST", replaceCatalog+"web2", catalogOf("web1")).want(400, `is for "web1", not "web2"`)
	other.https("PUT", "/v1/nodes/web2/catalog", catalogOf("web1")).want(400, "certname")
	other.https("PUT", "/v1/nodes/web2/catalog", catalogOf("web2"), "Sec-Fetch-Site", "cross-site").want(403)
	for _, route := range []string{resourcesWhere(exportedHosts), "/v1/nodes/web1/catalog", "/pdb/query/v4/nodes/web1", "/v1/optica"} {
		nobody.https("GET", route, "").want(401)
	}
	nobody.https("POST", replaceCatalog+"web1", catalogOf("web1")).want(401)
	compiler.https("GET", "/pdb/query/v4/nodes/absent", "").want(404, `{"error":`)
	s.wantNodes("(objectClass=musterNode)", "db", "web1")
	diffEqual(t, "the versions of web1", len(nodeVersions(compiler, "web1")), 1)
}

func TestPuppetDBsRoutesRefuseClearly(t *testing.T) {
	t.Parallel()
	web1 := serveNodes(t, "--max-message", "64KiB").certified("web1")
	send := func(body, encoding string) outcome {
		return web1.https("POST", replaceCatalog+"web1", body, "Content-Encoding", encoding)
	}
	catalog := catalogOf("web1", hostResource("kept", "1", true))
	send(gzipped(t, catalog), "gzip").want(200)
	send(catalog, "gzip").want(400, "gzip")
	send(gzipped(t, catalog)[:40], "gzip").want(400, "cannot read the body")
	send(catalog, "br").want(400, "neither gzip nor identity")
	send(catalogOf("web1")+strings.Repeat(" ", 64<<10), "").want(http.StatusRequestEntityTooLarge, "--max-message")
	send(gzipped(t, catalogOf("web1")+strings.Repeat(" ", 4<<20)), "gzip").want(http.StatusRequestEntityTooLarge, "--max-message")
	web1.catalog(catalogOf("web1")+strings.Repeat(" ", 4<<20), "put", "-").want(1, "--max-message")
	web1.https("POST", "/pdb/cmd/v1?command=replace_catalog&version=8&certname=web1", catalog).want(400, "version 9")
	web1.https("POST", "/pdb/cmd/v1?command=other&certname=web1", catalog).want(400, "is none of")
	for _, route := range []string{
		resourcesWhere(`["~","title","k"]`), resourcesWhere(`resources { type = "Host" }`), resourcesWhere(exportedHosts) + "&limit=1",
		"/pdb/query/v4", "/pdb/query/v4/nodes?query=[]", "/pdb/query/v4/nodes/web1/facts?query=[]",
	} {
		web1.https("GET", route, "").want(400, "unsupported query")
	}
	web1.https("GET", resourcesWhere(exportedHosts)+";", "").want(400, "semicolon")
	web1.https("POST", "/pdb/query/v4/resources", `{"query":`+exportedHosts+"}").want(200, `"title":"kept"`)
	web1.https("POST", "/pdb/query/v4/resources", fmt.Sprintf(`{"query":%q}`, exportedHosts)).want(200, `"title":"kept"`)
}

func TestOptica(t *testing.T) {
	t.Parallel()
	s := serveNodes(t)
	compiler, own := s.certified("compiler"), s.certified("192.0.2.1")
	own.https("POST", "/v1/optica", `{"ip":"192.0.2.1","role":"web-a","roles":["x","y"],"failed":true}`).want(200, "stored")
	own.https("POST", "/v1/optica/", `{"ip":"192.0.2.1","failed":false}`).want(200)
	own.https("POST", "/v1/optica", `{"ip":"192.0.2.2"}`).want(403)
	compiler.https("POST", "/v1/optica", `{"ip":"192.0.2.2","role":"db"}`).want(200)
	compiler.https("POST", "/v1/optica", `{"role":"db"}`).want(400, "ip")
	compiler.https("GET", "/v1/optica", "").want(200, `"examined":2,"returned":2`)
	compiler.https("GET", "/v1/optica?role=^web&roles=y&failed=false", "").
		want(200, `"returned":1,"nodes":{"192.0.2.1":{"failed":false,"ip":"192.0.2.1","role":"web-a","roles":["x","y"]}}`)
	compiler.https("GET", "/v1/optica?role=(", "").want(400, "role")
	compiler.https("GET", "/v1/optica?role=50%", "").want(400, "escape")
	s.wantNodes("(musterFact=role=db)", "192.0.2.2")
}

func TestTheGraphOfNodes(t *testing.T) {
	t.Parallel()
	s := serveNodes(t)
	put := func(node string, resources ...string) {
		s.certified(node).https("POST", replaceCatalog+node, catalogOf(node, resources...)).want(200)
	}
	put("a", hostResource("a", "1", true))
	put("b", hostResource("b", "2", true), hostResource("a", "1", false))
	put("c", hostResource("b", "2", false))
	put("a", hostResource("a", "9", true))
	asJSON := func() outcome {
		o := s.muster("", "graph", "--nodes", "--json")
		o.stdout = strings.Join(strings.Fields(o.stdout), "")
		return o
	}
	asJSON().want(0, `{"name":"b","collectsFrom":["a"],"stale":true}`, `"waves":[["a"],["b"],["c"]],"cycles":[]`)
	dot := s.muster("", "graph", "--nodes", "--format", "dot").want(0).stdout
	finish(t, command(t, "dot", "-Tplain"), dot).want(0, "edge b a", "edge c b", " b dashed ")

	put("a", hostResource("a", "9", true), hostResource("b", "2", false))
	s.muster("", "graph", "--nodes").want(1, "in or behind a cycle: a b c\n", "a -> b -> a")
	asJSON().want(1, `"cycles":[["a","b"]]`)
	s.muster("", "catalog", "deactivate", "a").want(0)
	s.muster("", "graph", "--nodes").want(0, "wave 1: b\nwave 2: c\n")
}

func TestTheServerExpiresNodes(t *testing.T) {
	t.Parallel()
	s := serve(t, "--node-ttl", "200ms")
	s.muster(`{"certname":"web1","resources":[]}`, "catalog", "put", "-").want(0)
	conn := s.dialAdmin()
	testkit.WaitFor(t, "the node to expire", func() bool { return len(foundNames(t, conn, nodesDN, "(musterDeactivatedAt=*)")) == 1 })
}
