package cli

import (
	"io"

	"example.com/muster/ldif"
	"example.com/muster/schema"
)

type schemaCommand struct {
	Format string `env:"-" default:"schema" enum:"schema,ldif" help:"schema for slapd.conf, or ldif for cn=config."`
}

func (s *schemaCommand) Run(c *console) error {
	if s.Format == "ldif" {
		return ldif.WriteSchema(c.stdout, "muster", schema.Split("muster.schema", schema.MusterFile()))
	}
	_, err := io.WriteString(c.stdout, schema.MusterFile())
	return err
}
