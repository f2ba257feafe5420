package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"example.com/muster/internal/testkit"
)

const resolverDNSSECPage = "dnssec.md"

// resolverAnchors follows the manual, and returns the paths of the anchors for unbound and for BIND.
func resolverAnchors(s *server) (ds, anchors string) {
	s.t.Helper()
	testkit.Program(s.t, "delv")
	blocks := shellBlocks(s.t, "docs/"+resolverDNSSECPage)
	s.runExample(blocks[0]+blocks[1]).want(0, "; fully validated", "web-1.web.muster.internal.")
	return filepath.Join(filepath.Dir(s.data), "muster.ds"), filepath.Join(filepath.Dir(s.data), "muster.anchors")
}

func resolverValidatingUnbound(t *testing.T, s *server, ds string, options ...string) string {
	t.Helper()
	recipe := regexp.MustCompile(`( *domain-insecure:.*\n)+`).ReplaceAllLiteralString(resolverRecipe(s, resolverPage, "unbound", "unbound"),
		resolverRecipe(s, resolverDNSSECPage, "unbound", "unbound", "/etc/unbound/muster.ds", ds))
	if slices.Contains(options, "qname-minimisation-strict: yes") { // which a forwarder would ignore
		recipe = strings.NewReplacer(resolverAsStub...).Replace(recipe)
	}
	return resolverUnbound(t, recipe, options...)
}

func resolverValidatingNamed(t *testing.T, s *server, anchors string) string {
	t.Helper()
	recipe := regexp.MustCompile(`validate-except.*`).ReplaceAllString(resolverRecipe(s, resolverPage, "BIND", "named"), "")
	recipe += resolverRecipe(s, resolverDNSSECPage, "BIND and delv", "named", "/etc/bind/muster.anchors", anchors)
	return resolverNamed(t, recipe)
}

func resolverDelv(t *testing.T, s *server, anchors, name, typ string) outcome {
	t.Helper()
	root := resolverZone
	if strings.HasSuffix(name, ".arpa.") {
		root = "2.0.192.in-addr.arpa."
	}
	return run(t, "delv", "@127.0.0.1", "-p", checkPort(s.DNS), "-a", anchors, "+root="+root, "-t", typ, "-q", name)
}

func TestDNSSECValidates(t *testing.T) {
	t.Parallel()
	s := resolverServe(t, "--dnssec")
	ds, anchors := resolverAnchors(s)
	for name, options := range map[string][]string{
		"unbound":                    {"aggressive-nsec: no"},
		"unbound, strict and random": {"aggressive-nsec: yes", "qname-minimisation-strict: yes", "use-caps-for-id: yes"},
	} {
		t.Run(name, func(t *testing.T) { resolverWantAll(t, s, resolverValidatingUnbound(t, s, ds, options...), true) })
	}
	t.Run("BIND", func(t *testing.T) { resolverWantAll(t, s, resolverValidatingNamed(t, s, anchors), true) })
	t.Run("delv", func(t *testing.T) {
		longest := strings.Repeat(strings.Repeat("a", 63)+".", 3) + strings.Repeat("b", 45) + ".Z"
		for _, c := range append(resolverCases(s), resolverCase{longest, "A", "NXDOMAIN"}, resolverCase{"Z", "SOA", ""}, resolverCase{"web.Z", "NSEC", ""}) {
			verdict := "; fully validated"
			if c.want == "NODATA" || c.want == "NXDOMAIN" {
				verdict = "; negative response, fully validated"
			}
			resolverDelv(t, s, anchors, c.fullName(), c.typ).want(0, verdict)
		}
	})
}

func TestDNSSECFailsWithAnotherServersAnchor(t *testing.T) {
	t.Parallel()
	s := resolverServe(t, "--dnssec")
	ds, anchors := resolverAnchors(resolverServe(t, "--dnssec"))
	address := resolverValidatingUnbound(t, s, ds)
	for _, name := range []string{"web.", "batch.", "nothing."} {
		if got, _ := resolverAsk(t, address, name+resolverZone, dns.TypeA); got != "SERVFAIL" {
			t.Errorf("unbound gave %s for %s", got, name)
		}
		resolverDelv(t, s, anchors, name+resolverZone, "A").want(0, "broken trust chain").without("fully validated")
	}
}

func TestDNSSECKeyLastsWithTheStore(t *testing.T) {
	t.Parallel()
	first := resolverServe(t, "--dnssec")
	_, anchors := resolverAnchors(first)
	backup, restored := first.muster("", "backup", "-").want(0).stdout, filepath.Join(t.TempDir(), "data")
	first.stop()
	finish(t, command(t, "muster", "restore", "-", "--data", restored), backup).want(0)
	for _, data := range []string{first.data, restored} {
		resolverDelv(t, serveData(t, data, "--dnssec"), anchors, "web."+resolverZone, "A").want(0, "; fully validated")
	}
}

func TestDNSSECKeyFileIsShared(t *testing.T) {
	t.Parallel()
	testkit.Program(t, "openssl")
	unsigned := serve(t)
	unsigned.muster("", "dnssec", "ds").want(1, "start it with --dnssec")
	unsigned.runExample(resolverRecipe(unsigned, resolverDNSSECPage, "The key", "sh")).want(0)
	key := filepath.Join(filepath.Dir(unsigned.data), "zone.pem")
	_, anchors := resolverAnchors(resolverServe(t, "--dnssec", "--dnssec-key", key))

	// This is the form that "openssl ecparam -genkey" writes.
	sec1 := run(t, "openssl", "ecparam", "-name", "prime256v1").want(0).stdout + run(t, "openssl", "ec", "-in", key).want(0).stdout
	second := resolverServe(t, "--dnssec", "--dnssec-key", writeFile(t, "sec1.pem", sec1))
	resolverDelv(t, second, anchors, "web."+resolverZone, "A").want(0, "; fully validated")

	for complaint, args := range map[string][]string{
		"P-256":          {"genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-384"},
		"holds no ECDSA": {"genpkey", "-algorithm", "ED25519"},
		"private key":    {"pkey", "-in", key, "-pubout"},
		"passphrase":     {"pkey", "-in", key, "-aes256", "-passout", "pass:secret"},
	} {
		file := writeFile(t, "bad.pem", run(t, "openssl", args...).want(0).stdout)
		refused := launch(t, filepath.Join(t.TempDir(), "data"), "--dnssec", "--dnssec-key", file)
		<-refused.exited
		if log := refused.log(); refused.cmd.ProcessState.Success() || !strings.Contains(log, "--dnssec-key") || !strings.Contains(log, complaint) {
			t.Errorf("openssl %s: the server said\n%s", args, log)
		}
	}
}
