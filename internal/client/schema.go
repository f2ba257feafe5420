package client

import (
	"strings"

	"example.com/muster/schema"
)

// Schema returns the schema that the server publishes.
func (c *Conn) Schema() (*schema.Schema, error) {
	entry, err := c.Read(schema.SubschemaDN, "ldapSyntaxes", "attributeTypes", "objectClasses")
	if err != nil {
		return nil, err
	}
	var definitions []schema.Definition
	add := func(keyword, text string) {
		definitions = append(definitions, schema.Definition{Keyword: keyword, Text: text, File: schema.SubschemaDN, Line: len(definitions) + 1})
	}
	for _, text := range entry.GetEqualFoldAttributeValues("ldapSyntaxes") {
		// A syntax of the server's own is left for the server to check.
		if words := strings.Fields(text); len(words) > 1 {
			add("ldapsyntax", "( "+words[1]+" X-SUBST '1.3.6.1.4.1.1466.115.121.1.40' )")
		}
	}
	for _, text := range entry.GetEqualFoldAttributeValues("attributeTypes") {
		add("attributetype", text)
	}
	for _, text := range entry.GetEqualFoldAttributeValues("objectClasses") {
		add("objectclass", text)
	}
	return schema.New(definitions...)
}
