package cli

import (
	"errors"
	"fmt"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/client"
	"example.com/muster/internal/reconcile"
	"example.com/muster/schema"
)

type applyCommand struct {
	client.Options `group:"Connection"`
	File           string `arg:"" help:"The entries as they should be, or - for standard input."`
	Format         string `env:"-" default:"ldif" enum:"ldif" help:"The format: ldif."`
	DryRun         bool   `env:"-" help:"Print the difference and change nothing."`
	Prune          bool   `env:"-" and:"prune" help:"Delete the entries below --base that the file lacks."`
	Base           string `env:"-" and:"prune" placeholder:"DN" help:"The subtree to prune."`
}

// applyAttempts is how often a plan is made, when others write meanwhile.
const applyAttempts = 3

func (a *applyCommand) Run(c *console) error {
	file, err := c.readRecords(a.File)
	if err != nil {
		return err
	}
	if a.Prune && len(file.records) == 0 {
		return fmt.Errorf("%s has no entries, so --prune would delete everything; to do that, list the base entry alone", file.name)
	}
	return c.connected(a.Options, func(conn *client.Conn) error {
		for attempt := 1; ; attempt++ {
			plan, err := a.try(c, conn, file)
			if err == nil {
				return a.report(c, plan)
			}
			if attempt == applyAttempts || !ldap.IsErrorWithCode(err, ldap.LDAPResultAssertionFailed) {
				return err
			}
		}
	})
}

func (a *applyCommand) try(c *console, conn *client.Conn, file recordFile) (reconcile.Plan, error) {
	base := ""
	if a.Prune {
		base = conn.Absolute(a.Base)
	}
	plan, err := reconcile.Make(c.ctx, conn, file.records, base)
	if refused, ok := errors.AsType[*client.RecordError](err); ok {
		return plan, fmt.Errorf("%s:%d: %w; nothing was changed", file.name, refused.Record.Line, err)
	}
	if err != nil || a.DryRun || len(plan.Changes) == 0 {
		return plan, err
	}
	return plan, c.commit(conn, file.name, plan.Changes)
}

func (a *applyCommand) report(c *console, plan reconcile.Plan) error {
	if err := plan.Show(c.stdout); err != nil {
		return err
	}
	for _, note := range plan.Notes {
		c.say("%s", note)
	}
	summary := "added %d, changed %d, deleted %d\n"
	if a.DryRun {
		summary = "would add %d, change %d, delete %d\n"
	}
	fmt.Fprintf(c.stderr, summary, plan.Count(schema.Add), plan.Count(schema.Modify), plan.Count(schema.Delete))
	return nil
}
