package registry

import (
	"regexp"
	"strings"

	"example.com/muster/internal/tree"
	"example.com/muster/schema"
)

// propertyReference finds the SERVICE of ${muster:SERVICE[/ENDPOINT]:FIELD}.
var propertyReference = regexp.MustCompile(`\$\{muster:([^/:}]*)`)

func (rules) References(t *tree.Tree, attribute, value string) []schema.DN {
	var names []string
	switch attribute {
	case "musterInherits":
		return []schema.DN{t.Schema.MustParseDN(value)} // its syntax has been checked
	case "musterFallback", "musterRequires":
		names = strings.Fields(value)
		names = names[:min(1, len(names))]
	case "musterProperty":
		for _, match := range propertyReference.FindAllStringSubmatch(value, -1) {
			names = append(names, match[1])
		}
	}
	var targets []schema.DN
	for _, name := range names {
		if !isServiceName(name) || len(name) > maxDNSName {
			continue // it can never resolve
		}
		// The first label is a service, a view or a namespace; a view's parent may be a service.
		first, parents, _ := strings.Cut(strings.ReplaceAll(name, ".", ",ou=")+","+t.Services.String(), ",")
		spellings := []string{"cn=" + first + "," + parents, "ou=" + first + "," + parents}
		if strings.Contains(name, ".") {
			spellings = append(spellings, "cn="+first+",cn="+strings.TrimPrefix(parents, "ou="))
		}
		for _, spelling := range spellings {
			targets = append(targets, t.Schema.MustParseDN(spelling))
		}
	}
	return targets
}
