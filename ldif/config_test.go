package ldif

import (
	"reflect"
	"strings"
	"testing"

	"example.com/muster/schema"
)

func TestSchemaFormats(t *testing.T) {
	const definition = "( 1.2.3 NAME 'a' SUP cn X-ORIGIN ( 'Acme (v2)' 'local' ) )"
	for name, text := range map[string]string{
		".schema": "attributetype " + definition,
		"cn=config": "dn: cn={4}x,cn=schema,cn=config\r\nobjectClass: olcSchemaConfig\r\nolcObjectIdentifier: {0}A 1.2\r\n" +
			"olcAttributeTypes: {0}( A:3 name 'a' sup c\r\n n X-ORIGIN ( 'Acme (v2)' 'local' ) )\r\n",
		"a change": "dn: cn=schema\nchangetype: modify\nadd: attributeTypes\nattributeTypes: " + definition + "\n-\n",
	} {
		s, err := loadSchema("in.ldif", text)
		if err != nil || !s.Subschema().Values("attributeTypes").Contains(definition) {
			t.Errorf("%s: not published intact: %v", name, err)
		}
	}
}

func TestSchemaErrors(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing":       "in.ldif holds no schema definitions",
		"dn: cn=x\ncn: x": "in.ldif holds no schema definitions",
		"dn: cn=x\nolcObjectClasses: ( 1.2\n  )\nolcObjectClasses: ( 1.3": "in.ldif:4: the definition must be enclosed",
		"dn: cn=x\nolcObjectClasses: ( 1.2 )\nolcObjectClass: {1}( 1.3 )": "in.ldif:3: ",
		"dn: cn=x\nolcObjectClasses: ( 1.2 )\nMAY cn )":                   "in.ldif:3: ",
		"dn: cn=x\nchangetype: modify\ndelete: x\nobjectClasses: ( 1.2 )": "in.ldif:3: ",
	} {
		if _, err := loadSchema("in.ldif", text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestWrittenSchemaReadsBack(t *testing.T) {
	texts := func(definitions []schema.Definition, err error) (texts []string) {
		if err != nil {
			t.Fatal(err)
		}
		for _, definition := range definitions {
			texts = append(texts, definition.Keyword+definition.Text)
		}
		return texts
	}
	var file strings.Builder
	definitions := schema.Split("muster.schema", schema.MusterFile())
	if err := WriteSchema(&file, "muster", definitions); err != nil {
		t.Fatal(err)
	}
	if got, want := texts(ReadSchema("muster.ldif", file.String())), texts(schema.Expand(definitions)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
