package cli

import (
	"cmp"
	"errors"
	"fmt"

	"example.com/muster/internal/configformat"
	"example.com/muster/internal/estate"
	"example.com/muster/internal/live"
	"example.com/muster/internal/outfile"
	"example.com/muster/internal/policy"
)

type configGetCommand struct {
	live.Options `group:"Connection"`
	documentPlace
	Name        string              `arg:"" help:"A document below ou=config or --service, or a DN."`
	KeyArgument *string             `arg:"" optional:"" name:"key" help:"Print only this key's value."`
	Key         *string             `env:"-" placeholder:"KEY" help:"The same as the argument."`
	Format      configformat.Format `env:"-" enum:",xml,properties,json,yaml,env,raw" default:"" placeholder:"FORMAT" help:"xml, properties, json, yaml, env or raw (default: raw for a document that holds a file, else by the extension of --out, else properties)."`
	Out         string              `env:"-" placeholder:"FILE" help:"Replace this file atomically, in place of printing."`
	Watch       bool                `env:"-" xor:"time" help:"Keep running, and write again after each change."`
	At          policy.Moment       `env:"-" xor:"time" placeholder:"REV|TIME" help:"Read the past."`
}

func (g *configGetCommand) Validate() error {
	if key := cmp.Or(g.Key, g.KeyArgument); g.Key != nil && g.KeyArgument != nil || key != nil && *key == "" {
		return errors.New("give one key, which cannot be empty")
	}
	return nil
}

func (g *configGetCommand) Run(c *console) error {
	query := live.Query[estate.Generated]{Options: g.Options, Evaluate: estate.Generating(g.render)}
	if g.Watch {
		return g.watch(c, query)
	}
	output, err := query.Once(c.ctx, string(g.At))
	if err != nil {
		return err
	}
	_, err = g.write(c, output)
	return err
}

func (g *configGetCommand) render(e *estate.Estate) ([]byte, error) {
	document, err := e.Document(string(g.Service), g.Name)
	if errors.Is(err, estate.ErrNoDocument) {
		return nil, fmt.Errorf("%w that you may read", err)
	} else if err != nil {
		return nil, err
	}
	key := *cmp.Or(g.Key, g.KeyArgument, new(""))
	return configformat.Request{Key: key, Format: g.Format, Preferred: configformat.OfFile(g.Out)}.Render(e, document)
}

func (g *configGetCommand) prints() bool { return g.Out == "" || g.Out == "-" }

// write reports whether it replaced a file.
func (g *configGetCommand) write(c *console, output estate.Generated) (replaced bool, err error) {
	if g.prints() {
		_, err = c.stdout.Write(output.Content)
		return false, err
	}
	if replaced, err = outfile.Replace(g.Out, output.Content, output.Mode(), nil); err != nil {
		err = fmt.Errorf("cannot write %s: %w", g.Out, err)
	}
	return replaced, err
}
