package cli

import (
	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/client"
)

// right is the arguments of grant and revoke.
type right struct {
	client.Options `group:"Connection"`
	Role           string `arg:"" enum:"owner,registrar,reader" help:"owner, registrar or reader."`
	Who            string `arg:"" help:"An account, a group or a DN."`
	Target         string `arg:"" help:"A service, a namespace or a DN, which may lack the suffix."`
}

var roleAttributes = map[string]string{"owner": "musterOwner", "registrar": "musterRegistrar", "reader": "musterReader"}

type grantCommand struct{ right }

func (g *grantCommand) Run(c *console) error {
	return c.connected(g.Options, func(conn *client.Conn) error {
		who, err := conn.One(g.Who, conn.Identities(g.Who))
		if err != nil {
			return err
		}
		target, err := conn.One(g.Target, conn.Targets(g.Target), "musterReader")
		if err != nil {
			return err
		}
		change := permissiveModify(target.DN)
		change.Add(roleAttributes[g.Role], []string{who.DN})
		if err = conn.Modify(change); ldap.IsErrorWithCode(err, ldap.LDAPResultObjectClassViolation) {
			change.Add("objectClass", []string{"musterAccess"})
			err = conn.Modify(change)
		}
		if err != nil {
			return client.Explain(err)
		}
		c.say("%s is now %s of %s", who.DN, g.Role, target.DN)
		if g.Role == "reader" && len(target.GetAttributeValues("musterReader")) == 0 {
			c.say("its first reader closes it: others can no longer read it, and it has left DNS")
		}
		return nil
	})
}

type revokeCommand struct{ right }

func (r *revokeCommand) Run(c *console) error {
	return c.connected(r.Options, func(conn *client.Conn) error {
		target, err := conn.One(r.Target, conn.Targets(r.Target), "musterReader")
		if err != nil {
			return err
		}
		who, err := findListed(conn, target.DN, roleAttributes[r.Role], r.Who)
		if err != nil {
			return err
		}
		change := ldap.NewModifyRequest(target.DN, nil)
		change.Delete(roleAttributes[r.Role], []string{who})
		if err := conn.Modify(change); err != nil {
			return client.Explain(err)
		}
		c.say("%s is no longer %s of %s", who, r.Role, target.DN)
		if r.Role == "reader" && len(target.GetAttributeValues("musterReader")) == 1 {
			c.say("that was its last reader, so it is no longer closed")
		}
		return nil
	})
}
