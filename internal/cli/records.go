package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/ldif"
	"example.com/muster/schema"
)

// recordFile is an LDIF file that has been read to its end.
type recordFile struct {
	name    string
	records []ldif.Record
}

// readRecords reads a file, or standard input for "-". It drops the attributes
// that a server keeps for itself, and puts a dump's parents before their children.
func (c *console) readRecords(path string) (recordFile, error) {
	file, in := recordFile{name: "standard input"}, c.stdin
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return file, err
		}
		defer opened.Close()
		file.name, in = path, opened
	}
	reader := ldif.NewReader(file.name, in)
	reader.OpenFile = func(path string) (fs.File, error) { return os.Open(path) }
	dropped := map[string]bool{}
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return file, err
		}
		record.Attributes = slices.DeleteFunc(record.Attributes, func(a schema.Attribute) bool {
			if ldif.IsBookkeeping(a.Name) {
				dropped[a.Name] = true
			}
			return dropped[a.Name]
		})
		file.records = append(file.records, record)
	}
	if len(dropped) > 0 {
		fmt.Fprintf(c.stderr, "%s: left out what a server keeps for itself: %s\n", file.name, strings.Join(slices.Sorted(maps.Keys(dropped)), ", "))
	}
	sortParentsFirst(file.records)
	return file, nil
}

// sortParentsFirst leaves alone a file of changes, whose order is its meaning.
func sortParentsFirst(records []ldif.Record) {
	if slices.ContainsFunc(records, func(r ldif.Record) bool { return r.Kind != schema.Add }) {
		return
	}
	depths := make(map[int]int, len(records))
	for _, record := range records {
		if dn, err := ldap.ParseDN(record.DN); err == nil { // else the server says what is wrong
			depths[record.Line] = len(dn.RDNs)
		}
	}
	slices.SortFunc(records, func(a, b ldif.Record) int { return cmp.Or(depths[a.Line]-depths[b.Line], a.Line-b.Line) })
}
