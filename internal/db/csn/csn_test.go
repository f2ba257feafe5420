// Package csn makes and reads change sequence numbers. One has OpenLDAP's form,
// TIME#COUNT#SERVER#MODIFIER, and sorts as text.
package csn

import (
	"fmt"
	"testing"
	"time"
)

func TestCSNsKeepTheirLeadingZeros(t *testing.T) {
	const stamp = "20240601120000.000000Z"
	now := time.Date(2024, 6, 1, 12, 0, 0, 0, time.UTC)
	for _, serverID := range []int{0, 1, 0x10, 0xfff} {
		for _, count := range []int{1, 0xf, 0x10, 0xabcde, maxCount} {
			csn := func(count int) string { return fmt.Sprintf("%s#%06x#%03x#000000", stamp, count, serverID) }
			if got := Next(csn(count-1), now, serverID); got != csn(count) {
				t.Errorf("got %s, want %s", got, csn(count))
			}
		}
	}
}

func TestACSNStartsWithItsTime(t *testing.T) {
	for _, at := range []time.Time{time.Date(2001, 1, 2, 3, 4, 5, 6000, time.UTC), time.Date(2999, 12, 31, 23, 59, 59, 999_999_999, time.FixedZone("", -3600)), time.Unix(0, 0)} {
		if got, want := Time(Next("", at, 1)), At(at); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
