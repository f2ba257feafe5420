package ldif

import (
	"errors"
	"io"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"example.com/muster/schema"
)

// readAll returns the records of a file, without their line numbers.
func readAll(text string) ([]Record, error) {
	var records []Record
	for r := NewReader("in.ldif", strings.NewReader(text)); ; {
		record, err := r.Read()
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		if err != nil {
			return records, err
		}
		record.Line = 0
		records = append(records, record)
	}
}

// roundTrip checks that the records read back as they are, and returns the file.
func roundTrip(t *testing.T, records ...Record) string {
	t.Helper()
	var file strings.Builder
	w := NewWriter(&file)
	for _, record := range records {
		if err := w.Write(record); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	if again, err := readAll(file.String()); err != nil || !reflect.DeepEqual(again, records) {
		t.Fatalf("%+v was written as %q, which reads as %+v, %v", records, file.String(), again, err)
	}
	return file.String()
}

var located = regexp.MustCompile(`^in\.\w+(:[1-9]\d*: | holds no )`)

func FuzzLDIF(f *testing.F) {
	for _, seed := range []string{
		"version: 1\r\n\r\n# note\r\n more\r\ndn: cn=a\r\ncn: é\r\n b\r\nsn:: IDo8\r\nCN:\r\n",
		"dn: cn=a\ncontrol: 1.2.3 true:: AAE=\nchangetype: modify\nadd: cn\ncn: b\n-\ndelete: sn\n-\nincrement: n\nn: 1",
		"dn: cn=a\nchangetype: moddn\nnewrdn: cn=b\ndeleteoldrdn: 1\nnewsuperior:\n \ndn:\nchangetype: delete\n",
		"dn: cn=a\nufn: a\ncn: a\n\nsearch: 2\nresult: 0 Success\npagedresults: cookie=\n\ndn: o=b\nchangetype: add\no: b",
		"\xff\xfed\x00n\x00:\x00\n\x00o\x00:\x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		records, err := readAll(text)
		if err != nil && !located.MatchString(err.Error()) {
			t.Fatalf("the error has no file and line: %v", err)
		}
		roundTrip(t, records...)
		// The same bytes must also survive as a name and as a value.
		roundTrip(t, Record{Operation: schema.Operation{DN: text, Attributes: []schema.Attribute{{Name: "o", Values: []string{text}}}}})
	})
}

func loadSchema(name, text string) (*schema.Schema, error) {
	definitions, err := ReadSchema(name, text)
	if err != nil {
		return nil, err
	}
	return schema.New(definitions...)
}

// FuzzSchema covers both formats of schema file, and what a store remembers of them.
func FuzzSchema(f *testing.F) {
	for _, seed := range []string{
		"objectidentifier A 1.2\nattributetype ( A:1 name ( 'a' 'b' ) desc 'it\\27s # (' sup cn X-O ( 'p (q)' 'r' ) ) # c",
		"objectclass\n( 1.2 NAME 'c' SUP ( top $ person ) MUST o MAY ( l $ 2.5.4.3 ) )",
		"ldapsyntax ( 1.3 DESC 'd' X-SUBST '1.3.6.1.1.16.1' )\nattributetype ( 1.4 SYNTAX 1.3{9} USAGE dSAOperation )",
		"dn: cn=x\nolcObjectIdentifier: {0}A 1.2\nolcObjectClasses: {1}( A:1 NAME 'c' AUXI\n LIARY )\n",
		"attributetype ( 2.5.4.3 NAME 'cn' SUP name )",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := loadSchema("in.schema", text)
		if err != nil {
			if !located.MatchString(err.Error()) {
				t.Fatalf("the error has no file and line: %v", err)
			}
			return
		}
		restored, err := schema.Restore(s.Extra())
		if err != nil || restored.Extra() != s.Extra() || !restored.Subschema().Equal(s.Subschema()) {
			t.Fatalf("%q does not restore the same schema: %v", s.Extra(), err)
		}
	})
}
