// Package cli is the muster command. A subcommand is a struct, whose tags give kong its
// flags, and from which the help, the completion and docs/reference.md are made.
//
// Wrong usage is found before anything is written, and exits with 2; a failure exits with 1.
// Standard output is for what a script reads, and remarks go to standard error. Text from
// entries and files is made printable first, so that it cannot steer a terminal.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unicode"

	"github.com/alecthomas/kong"

	"example.com/muster/internal/client"
	"example.com/muster/internal/util/textfile"
)

type commands struct {
	Serve      serveCommand      `cmd:"" help:"Run the server."`
	Register   registerCommand   `cmd:"" help:"Keep an instance registered, and optionally run its program."`
	Ls         lsCommand         `cmd:"" help:"List the services, or instances: of one service, a host or a tag, or those that fail."`
	Watch      watchCommand      `cmd:"" help:"Print the instances and leaders, then each change."`
	Wait       waitCommand       `cmd:"" help:"Wait until a service is serving."`
	Graph      graphCommand      `cmd:"" help:"Show what services require or nodes collect, and the order to start them in."`
	Deregister deregisterCommand `cmd:"" help:"Remove an instance."`
	Disable    disableCommand    `cmd:"" help:"Take an instance or a host out of service, even if it registers again."`
	Enable     enableCommand     `cmd:"" help:"Put a disabled instance or host back."`
	Weight     weightCommand     `cmd:"" help:"Set an instance's weight, which outlives its restarts."`
	Service    serviceCommand    `cmd:"" help:"Set and show a service's policy, or delete it."`
	View       viewCommand       `cmd:"" help:"Set, list and delete views."`
	Import     importCommand     `cmd:"" help:"Load LDIF or another registry's records, all or nothing."`
	Export     exportCommand     `cmd:"" help:"Print entries as LDIF, or as another registry's records."`
	Apply      applyCommand      `cmd:"" help:"Make entries match a file, in one transaction."`
	Config     configCommand     `cmd:"" help:"Read and write configuration documents."`
	Render     renderCommand     `cmd:"" help:"Keep a file in step with the tree, by a template."`
	Catalog    catalogCommand    `cmd:"" help:"Store and read nodes' Puppet catalogs and facts."`
	Enc        encCommand        `cmd:"" help:"Classify a node for Puppet."`
	History    historyCommand    `cmd:"" help:"Show who changed an entry, and when; or purge its past values."`
	Diff       diffCommand       `cmd:"" help:"Show how an entry differs between two revisions."`
	Revert     revertCommand     `cmd:"" help:"Make an entry as it was at a revision."`
	Account    accountCommand    `cmd:"" help:"Add, list, disable and delete accounts, and set their passwords."`
	Token      tokenCommand      `cmd:"" help:"Make, list and revoke tokens."`
	TSIG       tsigCommand       `cmd:"" name:"tsig" help:"Make, list and remove TSIG keys, for nsupdate and secondaries."`
	Group      groupCommand      `cmd:"" help:"List groups, and change who is in them."`
	Namespace  namespaceCommand  `cmd:"" help:"Add, list and delete namespaces."`
	Grant      grantCommand      `cmd:"" help:"Give an account or group a right."`
	Revoke     revokeCommand     `cmd:"" help:"Take a right away."`
	Grants     grantsCommand     `cmd:"" help:"List the rights of an account or group, or on a target."`
	Close      closeCommand      `cmd:"" help:"Close a service or namespace to all but its readers, or make a document private again."`
	Open       openCommand       `cmd:"" help:"Open what was closed, or publish a document."`
	Quota      quotaCommand      `cmd:"" help:"Show what a namespace or an account uses, and set a namespace's limits."`
	DNSSEC     dnssecCommand     `cmd:"" name:"dnssec" help:"Show what validators need to trust the zone."`
	Schema     schemaCommand     `cmd:"" help:"Print Muster's schema, for another LDAP server."`
	Cluster    clusterCommand    `cmd:"" help:"Show a cluster, and change its nodes."`
	Replica    replicaCommand    `cmd:"" help:"Accept a refresh that a replica holds."`
	Backup     backupCommand     `cmd:"" help:"Write a backup of a running server."`
	Restore    restoreCommand    `cmd:"" help:"Make a data directory from a backup."`
	Verify     verifyCommand     `cmd:"" help:"Check a stopped server's data."`
	Version    versionCommand    `cmd:"" help:"Print the version, as --version does."`
	Completion completionCommand `cmd:"" help:"Print a shell's completion script."`
	Complete   completeCommand   `cmd:"" hidden:""`
}

// console is what a command runs in.
type console struct {
	// ctx ends on SIGINT or SIGTERM.
	ctx            context.Context
	stdin          io.Reader
	stdout, stderr io.Writer
}

const (
	exitFailed = 1
	exitUsage  = 2
)

// exitStatusError is the error of a command that has nothing to say but an exit code.
type exitStatusError int

func (e exitStatusError) Error() string { return fmt.Sprint("exit status ", int(e)) }

// Run runs the command line and returns its exit code.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	// As a flag it would be inherited by every command, and be a key of serve's file.
	if slices.Equal(args, []string{"--version"}) {
		args = []string{"version"}
	}
	if len(args) > 0 && args[0] == "help" {
		args = append(slices.Clone(args[1:]), "--help")
	}
	selected, err := newParser(args, stdout, stderr).Parse(args)
	if err != nil {
		explainUsage(stderr, err)
		return exitUsage
	}
	boundHeap()
	var remarked sync.Once // a command may connect many times
	ctx = client.WithRemarks(ctx, func(text string) { remarked.Do(func() { fmt.Fprintln(stderr, printable(text)) }) })
	if err := (&console{ctx, stdin, stdout, stderr}).run(selected); err != nil {
		if status, ok := errors.AsType[exitStatusError](err); ok {
			return int(status)
		}
		if ctx.Err() != nil && !errors.Is(err, context.Cause(ctx)) {
			err = fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(stderr, "muster:", printable(strings.TrimSuffix(line, "\n")))
		}
		return exitFailed
	}
	return 0
}

// connectedCommand is all work on one connection. Any other command has kong's Run method.
type connectedCommand interface {
	// Use is that of the command's client.Options.
	Use(context.Context, func(*client.Conn) error) error
	runOn(*console, *client.Conn) error
}

func (c *console) run(line *kong.Context) error {
	if command, ok := line.Selected().Target.Addr().Interface().(connectedCommand); ok {
		return command.Use(c.ctx, func(conn *client.Conn) error { return command.runOn(c, conn) })
	}
	return line.Run(c)
}

// printable keeps text from entries and files from steering a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (c *console) jsonEncoder() *json.Encoder {
	encoder := json.NewEncoder(textfile.EscapingWriter{Writer: c.stdout})
	encoder.SetIndent("", "  ")
	return encoder
}

// say tells the user what was done, apart from the output that a script reads.
func (c *console) say(format string, args ...any) {
	fmt.Fprintln(c.stderr, printable(fmt.Sprintf(format, args...)))
}
