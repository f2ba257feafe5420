package e2e

import "testing"

const resolverPage = "dns-clients.md"

// resolverAsStub makes unbound's recipe iterate and cache.
var resolverAsStub = []string{"forward-no-cache: yes", "", "forward-", "stub-"}

func TestResolversReachEveryName(t *testing.T) {
	t.Parallel()
	s := resolverServe(t)
	t.Run("unbound", func(t *testing.T) {
		resolverWantAll(t, s, resolverUnbound(t, resolverRecipe(s, resolverPage, "unbound", "unbound")), false)
	})
	for _, strict := range []string{"no", "yes"} {
		t.Run("unbound as a stub, strict: "+strict, func(t *testing.T) {
			address := resolverUnbound(t, resolverRecipe(s, resolverPage, "unbound", "unbound", resolverAsStub...), "qname-minimisation-strict: "+strict)
			resolverWantAll(t, s, address, false)
		})
	}
	t.Run("BIND", func(t *testing.T) {
		resolverWantAll(t, s, resolverNamed(t, resolverRecipe(s, resolverPage, "BIND", "named")), false)
	})
	t.Run("dnsmasq", func(t *testing.T) {
		address, config := resolverAddress(t), writeFile(t, "dnsmasq.conf", resolverRecipe(s, resolverPage, "dnsmasq", "dnsmasq"))
		checkDaemon(t, command(t, "dnsmasq", "--no-daemon", "--conf-file="+config, "--no-resolv", "--no-hosts", "--stop-dns-rebind",
			"--bind-interfaces", "--listen-address=127.0.0.1", "--port="+checkPort(address)), address)
		resolverWantAll(t, s, address, false)
	})
}
