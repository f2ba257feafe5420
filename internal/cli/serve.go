package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/coreos/go-systemd/v22/daemon"

	"example.com/muster"
	"example.com/muster/internal/auth"
	"example.com/muster/internal/db/store"
	"example.com/muster/internal/util/textfile"
)

type serveCommand struct {
	File string `name:"config" placeholder:"FILE" help:"A TOML file whose keys are these flags."`
	muster.Config
	LogLevel  slog.Level `group:"Logging" default:"info" help:"The least level logged: debug, which shows each LDAP operation, info, warn or error."`
	LogFormat string     `group:"Logging" default:"text" enum:"text,json" help:"The log's format: text or json."`
}

// AfterApply refuses a typed 0, which muster.Config would take for "not given".
func (*serveCommand) AfterApply(ctx *kong.Context) error {
	for _, flag := range ctx.Flags() {
		if flag.Name != "log-level" && flag.Target.CanInt() && flag.Target.Int() == 0 {
			return fmt.Errorf("--%s must be above 0", flag.Name)
		}
	}
	return nil
}

// electionsAwaited is time enough to find a quorum that exists.
const electionsAwaited = 20

func (s *serveCommand) Run(c *console) error {
	stopProgress := c.showProgress()
	s.Logger, s.AuditLogger = s.newLogger(c.stderr, s.LogLevel), s.newLogger(c.stderr, slog.LevelInfo) // a quieter log does not end the audit
	signal.Ignore(syscall.SIGPIPE)                                                                     // a lost log does not stop the server
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)

	collector := startPacer(s.MaxMemory, len(s.Peers) > 0)
	server, err := muster.Start(c.ctx, s.Config)
	stopProgress()
	if err != nil {
		if c.ctx.Err() != nil {
			s.Logger.Info("stopped before it was ready")
			return nil
		}
		return err
	}
	data := (*auth.Authenticator)(server.Directory()).Directory()
	isWaiting := func() bool { return data.Snapshot() == nil }
	s.Logger.Info("ready", "ldap", server.LDAPAddr(), "dns", server.DNSAddr(), "http", server.HTTPAddr(),
		"ldaps", server.LDAPSAddr(), "https", server.HTTPSAddr(),
		"suffix", server.Suffix(), "zone", server.Zone(), "entries", data.Stats().Entries)
	s.greet(c.stdout, server, isWaiting())
	go collector.settle(c.ctx, isWaiting)
	go notifyReadiness(c.ctx, data.Ready, electionsAwaited*s.ElectionTimeout)

	for {
		select {
		case <-reload:
			if err := server.Reload(); err != nil {
				s.Logger.Error("cannot reload; the old keys stay in use", "error", err)
			} else {
				s.Logger.Info("reloaded")
			}
		case <-server.Failed():
			err := server.Close()
			if errors.Is(err, muster.ErrRemoved) { // no failure, or it would be restarted for ever
				s.Logger.Warn("stopping", "reason", err)
				return nil
			}
			return err
		case <-c.ctx.Done():
			s.Logger.Info("stopping")
			notify(daemon.SdNotifyStopping)
			return server.Close()
		}
	}
}

func (s *serveCommand) newLogger(out io.Writer, least slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: least}
	if s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(textfile.EscapingWriter{Writer: out}, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

// greet prints the addresses, and commands that work when pasted.
func (s *serveCommand) greet(out io.Writer, server *muster.Server, isWaiting bool) {
	passwordFile := cmp.Or(s.AdminPasswordFile, store.AdminPasswordPath(s.Data))
	var addresses, examples strings.Builder
	if address := server.LDAPAddr(); address != "" {
		fmt.Fprintf(&addresses, "  LDAP   ldap://%s  %s\n", address, server.Suffix())
		fmt.Fprintf(&addresses, "  admin  %s  password in %s\n", server.AdminDN(), passwordFile)
		base, credentials := "ou=services,"+server.Suffix(), ""
		if s.NoBootstrap {
			base = server.Suffix()
		}
		if s.Anonymous == "none" {
			absolute, _ := filepath.Abs(passwordFile)
			credentials = fmt.Sprintf(` -D %s -w "$(cat %s)"`, textfile.ShellLine(server.AdminDN()), textfile.ShellLine(absolute))
		}
		fmt.Fprintf(&examples, "  ldapsearch -x -LLL -H %s%s -b %s\n", textfile.ShellLine("ldap://"+address), credentials, textfile.ShellLine(base))
	}
	if address := server.LDAPSAddr(); address != "" {
		fmt.Fprintf(&addresses, "  LDAPS  ldaps://%s\n", address)
	}
	if host, port, err := net.SplitHostPort(server.DNSAddr()); err == nil {
		fmt.Fprintf(&addresses, "  DNS    %s  %s\n", server.DNSAddr(), server.Zone())
		question := "_ldap._tcp." + server.Zone() + " SRV"
		if server.LDAPAddr() == "" {
			question = server.Zone() + " SOA"
		}
		fmt.Fprintf(&examples, "  dig @%s -p %s %s\n", host, port, question)
	}
	if address := server.HTTPAddr(); address != "" {
		fmt.Fprintf(&addresses, "  HTTP   http://%s/\n", address)
	}
	if address := server.HTTPSAddr(); address != "" {
		fmt.Fprintf(&addresses, "  HTTPS  https://%s/\n", address)
	}
	state := "is serving"
	if isWaiting {
		state = "will serve once it has its data from the other servers"
	}
	fmt.Fprintf(out, "Muster %s.\n%s\nTry:\n%s", state, &addresses, &examples)
}
