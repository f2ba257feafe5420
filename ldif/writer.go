package ldif

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"example.com/muster/schema"
)

const lineWidth = 76

// Writer writes records that read back as the same bytes. Call Flush at the end.
type Writer struct{ out *bufio.Writer }

// NewWriter returns a Writer to w.
func NewWriter(w io.Writer) *Writer { return &Writer{bufio.NewWriter(w)} }

// WriteVersion writes the line that RFC 2849 starts a file with, and that
// slapadd refuses.
func (w *Writer) WriteVersion() { w.fold("version: 1\n") }

// Flush writes what is buffered, and returns the first error of any write.
func (w *Writer) Flush() error { return w.out.Flush() }

// Write writes one record, as a content record if it is an Add without
// IsChange and can be read back as one.
func (w *Writer) Write(record Record) error {
	if err := checkNames(record); err != nil {
		return err
	}
	w.line("dn", record.DN)
	for _, control := range record.Controls {
		head := fmt.Sprintf("control: %s %t", control.OID, control.Critical)
		if control.Value == "" {
			w.fold(head)
		} else {
			w.line(head, control.Value)
		}
	}
	switch record.Kind {
	case schema.Add:
		if record.IsChange || looksLikeChange(record.Attributes) {
			w.line("changetype", "add")
		}
		for _, attribute := range record.Attributes {
			w.attribute(attribute)
		}
	case schema.Delete:
		w.line("changetype", "delete")
	case schema.Modify:
		w.line("changetype", "modify")
		for _, modification := range record.Modifications {
			w.line(modificationNames[modification.Kind], modification.Name)
			w.attribute(modification.Attribute)
			w.fold("-")
		}
	case schema.Rename:
		w.rename(record.Operation)
	}
	return w.out.WriteByte('\n')
}

// looksLikeChange reports whether an attribute would be taken for one of LDIF's
// own keywords, as the changeType of a change log entry would.
func looksLikeChange(attributes []schema.Attribute) bool {
	for i, attribute := range attributes {
		if i == 0 && isPreamble(attribute.Name) || strings.EqualFold(attribute.Name, "changetype") {
			return true
		}
	}
	return false
}

// checkNames keeps a name, which cannot be encoded, from adding lines.
func checkNames(record Record) error {
	var names []string
	for _, attribute := range record.Attributes {
		names = append(names, attribute.Name)
	}
	for _, modification := range record.Modifications {
		if modification.Kind < 0 || int(modification.Kind) >= len(modificationNames) {
			return fmt.Errorf("%s: LDIF has no modification of kind %d", record.DN, modification.Kind)
		}
		names = append(names, modification.Name)
	}
	for _, control := range record.Controls {
		names = append(names, control.OID)
	}
	for _, name := range names {
		if !isAttributeName(name) {
			return fmt.Errorf("%s: %q cannot be written as a name in LDIF", record.DN, name)
		}
	}
	return nil
}

func (w *Writer) rename(operation schema.Operation) {
	w.line("changetype", "modrdn")
	w.line("newrdn", operation.NewRDN)
	if operation.DeleteOldRDN {
		w.line("deleteoldrdn", "1")
	} else {
		w.line("deleteoldrdn", "0")
	}
	if operation.NewSuperior != nil {
		w.line("newsuperior", *operation.NewSuperior)
	}
}

func (w *Writer) attribute(attribute schema.Attribute) {
	for _, value := range attribute.Values {
		w.line(attribute.Name, value)
	}
}

func (w *Writer) line(name, value string) {
	switch {
	case value == "":
		w.fold(name + ":")
	case isSafe(value):
		w.fold(name + ": " + value)
	default:
		w.fold(name + ":: " + base64.StdEncoding.EncodeToString([]byte(value)))
	}
}

// isSafe reports whether a value can stand as it is (RFC 2849 SAFE-STRING).
func isSafe(value string) bool {
	return !strings.ContainsAny(value[:1], " :<") && !strings.HasSuffix(value, " ") &&
		!strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
}

// fold leaves errors to the buffer, which keeps the first.
func (w *Writer) fold(text string) {
	for width := lineWidth; len(text) > width; width = lineWidth - 1 {
		_, _ = w.out.WriteString(text[:width] + "\n ")
		text = text[width:]
	}
	_, _ = w.out.WriteString(text + "\n")
}
