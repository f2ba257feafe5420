package cli

import (
	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/client"
)

type namespaceCommand struct {
	Add namespaceAddCommand `cmd:"" help:"Add a namespace."`
}

type namespaceAddCommand struct {
	client.Options `group:"Connection"`
	Name           string   `arg:"" help:"Its DNS name without the zone, such as alice or eu.alice."`
	Owner          []string `env:"-" sep:"none" placeholder:"WHO" help:"An account, group or DN that owns it. Repeatable."`
}

func (n *namespaceAddCommand) Run(c *console) error {
	return c.connected(n.Options, func(conn *client.Conn) error {
		request := ldap.NewAddRequest(conn.NamespaceDN(n.Name), nil)
		request.Attribute("objectClass", []string{"musterNamespace"})
		for _, who := range n.Owner {
			owner, err := conn.Grantee(who, conn.Identities(who), request.DN)
			if err != nil {
				return err
			}
			request.Attribute("musterOwner", []string{owner})
		}
		if err := conn.Add(request); err != nil {
			return client.Explain(err)
		}
		c.say("added %s", request.DN)
		return nil
	})
}
