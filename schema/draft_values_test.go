package schema

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func keyBeforeEquals(value string) string {
	key, _, _ := strings.Cut(value, "=")
	return key
}

func propertyDraft(t *testing.T) (*Draft, Description) {
	t.Helper()
	s, err := New()
	if err != nil {
		t.Fatal(err)
	}
	return s.NewDraft(DN{}), Description{Type: s.AttributeType("musterProperty")}
}

func TestEditsOfSingleValuesAgreeWithAPlainList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draft, property := propertyDraft(t)
	var want []string
	for step := range 20_000 {
		key := fmt.Sprint(random.IntN(1 + step/200%30)) // few values, then many, in waves
		value := fmt.Sprint(key, "=", random.IntN(2))
		held := slices.IndexFunc(want, func(v string) bool { return keyBeforeEquals(v) == key })
		present := slices.Contains(want, value)
		switch choice := random.IntN(10); {
		case choice < 2:
			if replaced := draft.SetByKey("musterProperty", value, keyBeforeEquals); replaced != (held >= 0) {
				t.Fatalf("step %d: setting %s in %q replaced: %t", step, value, want, replaced)
			} else if replaced {
				want[held] = value
			} else {
				want = append(want, value)
			}
		case choice == 2 && held < 0:
			if err := draft.Apply(Edit{AddValues, property, []string{value}}); err != nil {
				t.Fatalf("step %d: %v", step, err)
			}
			want = append(want, value)
		case choice < 9:
			if err := draft.Apply(Edit{DeleteValues, property, []string{value}}); (err == nil) != present {
				t.Fatalf("step %d: deleting %s from %q: %v", step, value, want, err)
			}
			want = slices.DeleteFunc(want, func(v string) bool { return v == value })
		default:
			if got := draft.Values("musterProperty"); !slices.Equal(got, want) {
				t.Fatalf("step %d: got %q, want %q", step, got, want)
			}
		}
	}
}

// Bytes allocated stand in for work, so that the machine's speed does not matter.
func TestManySmallEditsCostNoMoreThanTheirNumber(t *testing.T) {
	allocated := func(count int) uint64 {
		draft, property := propertyDraft(t)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for i := range count {
			draft.SetByKey("musterProperty", fmt.Sprint(i, "=old"), keyBeforeEquals)
		}
		for i := range count {
			if err := draft.Apply(Edit{DeleteValues, property, []string{fmt.Sprint(i, "=old")}}); err != nil {
				t.Fatal(err)
			}
			draft.SetByKey("musterProperty", fmt.Sprint(i, "=new"), keyBeforeEquals)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if few, many := allocated(1000), allocated(10_000); many > 30*few {
		t.Errorf("ten times the edits allocated %d bytes instead of %d", many, few)
	}
}
