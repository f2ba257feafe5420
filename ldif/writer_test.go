package ldif

import (
	"io"
	"reflect"
	"strings"
	"testing"

	"example.com/muster/schema"
)

// RFC 2849 notes 4 and 8.
func TestAwkwardValuesKeepTheirBytes(t *testing.T) {
	for value, want := range map[string]string{
		"": "o:", "a: <b> #": "o: a: <b> #", " a": "o:: IGE=", ":a": "o:: OmE=", "<a": "o:: PGE=", "a ": "o:: YSA=",
		"\ta": "o:: CWE=", "a\n": "o:: YQo=", "é": "o:: w6k=", "\x00\xff": "o:: AP8=",
	} {
		if got := roundTrip(t, entry("o=a", attribute("o", value))); got != "dn: o=a\n"+want+"\n\n" {
			t.Errorf("%q was written as %q", value, got)
		}
	}
}

func TestFoldingAtEveryLength(t *testing.T) {
	for length := range 4 * lineWidth {
		for line := range strings.SplitSeq(roundTrip(t, entry("o=a", attribute("o", "a"+strings.Repeat(" ", length)+"b"))), "\n") {
			if len(line) > lineWidth {
				t.Fatalf("a line of %d bytes", len(line))
			}
		}
	}
}

func TestAttributesNamedLikeKeywordsSurvive(t *testing.T) {
	for _, name := range []string{"changeType", "control", "ufn"} {
		var file strings.Builder
		w, record := NewWriter(&file), entry("o=a", attribute(name, "delete"), attribute("o", "a"))
		w.WriteVersion()
		if w.Write(record) != nil || w.Flush() != nil {
			t.Fatal("writing failed")
		}
		if got, err := readAll(file.String()); err != nil || len(got) != 1 || !reflect.DeepEqual(got[0].Operation, record.Operation) {
			t.Errorf("%q reads as %+v, %v", file.String(), got, err)
		}
	}
}

func TestWriterRefusesWhatLDIFCannotSay(t *testing.T) {
	for _, record := range []Record{
		entry("o=a", attribute("o: a\nl", "b")),
		entry("o=a", attribute("DN", "o=b")),
		{Controls: []Control{{OID: "1.2\n"}}},
		{Operation: schema.Operation{Kind: schema.Modify, Modifications: []schema.Modification{{Kind: 4, Attribute: attribute("o")}}}},
	} {
		if NewWriter(io.Discard).Write(record) == nil {
			t.Errorf("%+v was written", record)
		}
	}
}
