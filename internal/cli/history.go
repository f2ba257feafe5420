package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"example.com/muster/internal/client"
)

type historyCommand struct {
	client.Options `group:"Connection"`
	DN             string `arg:"" name:"dn" help:"The entry, which may have been renamed or deleted."`
	JSON           bool   `env:"-" name:"json" help:"Print JSON."`
}

func (h *historyCommand) Run(c *console) error {
	return c.connected(h.Options, func(conn *client.Conn) error {
		lineage, err := conn.Lineage(c.ctx, h.DN)
		if err != nil {
			return err
		}
		changes, err := lineage.Changes(c.ctx)
		if err != nil {
			return err
		}
		if h.JSON {
			return c.jsonEncoder().Encode(append([]client.Change{}, changes...))
		}
		if len(changes) == 0 {
			c.say("the history holds no change of %s", h.DN)
		}
		out := bufio.NewWriter(c.stdout)
		for _, change := range changes {
			showChange(out, change)
		}
		return out.Flush()
	})
}

func showChange(out io.Writer, change client.Change) {
	fmt.Fprintln(out, printable(fmt.Sprintf("revision %d  %s  %s %s  by %s", change.Revision,
		change.Time.Format("2006-01-02T15:04:05.000000Z"), change.Type, change.DN, cmp.Or(change.Author, "the server"))))
	detail := func(text string) { fmt.Fprintln(out, "   ", printable(text)) }
	if change.NewDN != "" {
		detail("to " + change.NewDN)
	}
	for line := range strings.Lines(strings.ReplaceAll(change.Changes, "\n ", "")) {
		detail(strings.TrimSuffix(line, "\n"))
	}
	for _, secret := range change.Secrets {
		detail(secret + " changed")
	}
}
