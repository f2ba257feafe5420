package schema

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// musterFacts lists, one a line, what stored entries and other servers rely on.
// Not even MAY can grow: the commands of a release refuse a server whose classes differ from theirs.
func musterFacts(t *testing.T) []string {
	definitions, err := Expand(Split("muster.schema", MusterFile()))
	if err != nil {
		t.Fatal(err)
	}
	var facts []string
	for _, definition := range definitions {
		d, err := parseDescription(definition.Keyword, definition.Text)
		if err != nil {
			t.Fatal(err)
		}
		fixed := description{oid: d.oid, fields: slices.DeleteFunc(slices.Clone(d.fields), func(f field) bool {
			return f.keyword == "DESC" || f.keyword == "MAY"
		})}
		facts = append(facts, fixed.String())
		for _, name := range d.list("MAY") {
			facts = append(facts, d.name()+" MAY "+name)
		}
	}
	return facts
}

func TestMusterSchemaOnlyGrows(t *testing.T) {
	const path = "testdata/muster.frozen"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	frozen, facts := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }), musterFacts(t)
	for _, fact := range frozen {
		if !slices.Contains(facts, fact) {
			t.Errorf("muster.schema changed or lost this, which it never may: %s", fact)
		}
	}
	for _, fact := range facts {
		class, _, isMay := strings.Cut(fact, " MAY ")
		switch {
		case slices.Contains(frozen, fact):
		case isMay && strings.Contains(string(text), "NAME '"+class+"'"):
			t.Errorf("put a new attribute in a new auxiliary class: %s", fact)
		default:
			t.Errorf("append to %s: %s", path, fact)
		}
	}
}
