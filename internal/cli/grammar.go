package cli

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

func newParser(args []string, stdout, stderr io.Writer) *kong.Kong {
	return kong.Must(reflect.New(grammarFor(args)).Interface(),
		kong.Name("muster"), kong.Description("A service registry and configuration catalog, served over LDAP and DNS."),
		kong.DefaultEnvars("MUSTER"), kong.Writers(stdout, stderr), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.WithBeforeReset(refuseRepeats))
}

// refuseRepeats keeps kong from dropping all but the last value of a flag that takes one.
func refuseRepeats(line *kong.Context, step *kong.Path) error {
	if step.App == nil { // kong calls it for each step of the line
		return nil
	}
	given := map[*kong.Flag]bool{}
	for _, step := range line.Path {
		if step.Flag == nil || step.Flag.IsCumulative() {
			continue
		}
		if given[step.Flag] {
			return fmt.Errorf("--%s is given twice, and takes only one value", step.Flag.Name)
		}
		given[step.Flag] = true
	}
	return nil
}

// misused returns the command whose help explains a parser's error.
func misused(err error) string {
	if fault, ok := errors.AsType[*kong.ParseError](err); ok && fault.Context != nil && fault.Context.Selected() != nil {
		return fault.Context.Selected().FullPath()
	}
	return "muster"
}

// grammarFor leaves out the commands that the line does not name, since
// building them all is most of what a short command costs.
func grammarFor(args []string) reflect.Type {
	all := reflect.TypeFor[commands]()
	for command := range all.Fields() {
		if len(args) > 0 && args[0] == strings.ToLower(command.Name) {
			return reflect.StructOf([]reflect.StructField{{Name: command.Name, Type: command.Type, Tag: command.Tag}})
		}
	}
	return all
}
