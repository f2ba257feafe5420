package e2e

import (
	"maps"
	"slices"
	"strings"
)

// diffAllowFor takes out of two answers the known differences that whole
// classes of requests show, so that the rest of them is still compared.
func diffAllowFor(r diffRequest, muster, slapd diffAnswer) (diffAnswer, diffAnswer) {
	if slapd.diagnosis == "new superior not found" { // "Missing new superior"
		muster.matchedDN = ""
	}
	if strings.Contains(r.label, diffValuesOID) { // "Attribute without matched values"
		for _, entry := range slices.Concat(muster.entries, slapd.entries) {
			maps.DeleteFunc(entry.attributes, func(_ string, values []string) bool { return len(values) == 0 })
		}
	}
	return muster, slapd
}
