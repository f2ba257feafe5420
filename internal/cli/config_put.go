package cli

import (
	"errors"
	"path/filepath"

	"example.com/muster/internal/client"
)

type configPutCommand struct {
	client.Options `group:"Connection"`
	documentFile
	versionCondition
}

func (p *configPutCommand) Validate() error {
	if p.path() == "-" && p.givenName() == "" {
		return errors.New("standard input needs a name for its document")
	}
	return p.documentFile.Validate()
}

func (p *configPutCommand) Run(c *console) error {
	_, content, err := p.read(c)
	if err != nil {
		return err
	}
	return c.editingDocuments(p.Options, p.publication, func(editor documentEditor) error {
		return editor.applyOne(c, documentEdit{p.target(filepath.Base(p.path())), func(d *storedDocument) error {
			d.content = []string{content}
			return p.check(d)
		}})
	})
}
