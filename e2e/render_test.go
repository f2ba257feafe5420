package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"example.com/muster/internal/testkit"
)

const renderNames = `{{range instances "web" | atLeast 1}}{{.Name}} {{end}}`

func awaitContent(t *testing.T, path, want string) {
	t.Helper()
	testkit.WaitFor(t, fmt.Sprintf("%s to hold %q", path, want), func() bool {
		content, err := os.ReadFile(path)
		return err == nil && string(content) == want
	})
}

// addWebInstance registers one on loopback.
func addWebInstance(t *testing.T, conn *ldap.Conn, name string, port int) {
	t.Helper()
	request := ldap.NewAddRequest(registryDN(name+"/web"), nil)
	request.Attribute("objectClass", []string{"musterInstance"})
	request.Attribute("ipHostNumber", []string{"127.0.0.1"})
	request.Attribute("musterPort", []string{fmt.Sprint(port)})
	check(t, conn.Add(request))
}

func setWebAttribute(t *testing.T, conn *ldap.Conn, name, attribute, value string) {
	t.Helper()
	request := ldap.NewModifyRequest(registryDN(name), nil)
	request.Replace(attribute, []string{value})
	check(t, conn.Modify(request))
}

func TestRenderKeepsTheLastGoodFile(t *testing.T) {
	t.Parallel()
	s := serveEntries(t, registryLDIF("web"), registryLDIF("a/web"))
	out := filepath.Join(t.TempDir(), "out")
	r := startOngoing(t, "render", "--server", s.url(), "--template", writeFile(t, "t", renderNames), "--out", out)
	awaitContent(t, out, "a ")
	s.stop()
	r.awaitRemark("lost the server")
	awaitContent(t, out, "a ")
	conn := serveData(t, s.data, "--ldap", s.LDAP).dialAdmin()
	r.awaitRemark("connected again")
	setWebAttribute(t, conn, "a/web", "musterStatus", "draining")
	r.awaitRemark("found 0, and at least 1")
	awaitContent(t, out, "a ")
	addWebInstance(t, conn, "b", 1)
	awaitContent(t, out, "b ")
	r.signal(syscall.SIGTERM)
	if writes := strings.Count(r.end().want(0).stderr, "wrote"); writes != 2 {
		t.Fatalf("it wrote %d times", writes)
	}
}

func TestRenderRetriesUntilTheProgramIsCurrent(t *testing.T) {
	t.Parallel()
	s, dir := serveEntries(t, registryLDIF("web"), registryLDIF("a/web")), t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	args := []string{"render", "--server", s.url(), "--template", writeFile(t, "t", renderNames), "--out", in("out"), "--reload-interval", "0s"}
	r := startOngoing(t, append(args,
		"--check", "cd "+dir+"; echo >checking; until test -e go; do sleep 0.01; done",
		"--reload", "cd "+dir+`; if grep -q b "$MUSTER_FILE" && mkdir failed; then exit 1; fi; if test -e die; then kill -9 $PPID; else cp "$MUSTER_FILE" loaded; fi`)...)
	awaitContent(t, in("checking"), "\n")
	conn := s.dialAdmin()
	addWebInstance(t, conn, "b", 1)
	check(t, os.WriteFile(in("go"), nil, 0o600))
	r.awaitRemark("--reload failed")
	awaitContent(t, in("loaded"), "a b ")

	check(t, os.WriteFile(in("die"), nil, 0o600))
	addWebInstance(t, conn, "c", 1)
	r.end().want(-1)
	awaitContent(t, in("out"), "a b c ")
	run(t, "muster", append(args, "--once", "--reload", `cp "$MUSTER_FILE" `+in("loaded"))...).want(0, "reloaded").without("wrote")
	awaitContent(t, in("loaded"), "a b c ")
}

func TestRenderUsage(t *testing.T) {
	t.Parallel()
	run(t, "muster", "render", "--once", "--template", writeFile(t, "broken.tmpl", "\n\n{{range}}")).want(2, "broken.tmpl:3")
	run(t, "muster", "render", "--template", "builtin:hosts").want(2, "give --out")
	run(t, "muster", "render", "--template", "builtin:nginx", "--print-template").want(0, "upstream {{.service}}")
}

func TestRenderFromASlapdReplica(t *testing.T) {
	t.Parallel()
	s := serveEntries(t, registryLDIF("web"), registryLDIF("a/web", "musterPort: 80"),
		"dn: cn=site,ou=config,"+suffix+"\nobjectClass: musterConfig\nmusterProperty: port=${muster:web:port}\n\n")
	// Muster's tree is a subordinate database, below another suffix.
	const local = "ou=registry,dc=example,dc=com"
	replica := newSlapd(t, "")
	head, _, _ := strings.Cut(readFile(t, replica.config), "database mdb")
	replica.config = writeFile(t, "slapd.conf", head+fmt.Sprintf(`moduleload rwm
database mdb
suffix "%[1]s"
rootdn "cn=admin,dc=example,dc=com"
directory %[2]s
subordinate
syncrepl rid=001 provider=%[3]s type=refreshAndPersist retry="1 +" searchbase="%[4]s" suffixmassage="%[1]s" schemachecking=off bindmethod=simple binddn="%[5]s" credentials=%[6]s
database mdb
suffix "dc=example,dc=com"
rootdn "cn=admin,dc=example,dc=com"
directory %[7]s
`, local, t.TempDir(), s.url(), suffix, adminDN, readFile(t, s.passwordFile()), t.TempDir()))
	finish(t, command(t, "slapadd", "-f", replica.config, "-b", "dc=example,dc=com"), "dn: dc=example,dc=com\nobjectClass: domain\n").want(0)
	replica.start()

	template := writeFile(t, "t", renderNames+`{{property "site" "port"}} {{range search "ou=services" "(musterPort<=80)"}}{{.DN}}{{end}}`)
	const rest = "80 cn=a,cn=web,ou=services," + local
	out := filepath.Join(t.TempDir(), "out")
	startOngoing(t, "render", "--server", replica.url, "--template", template, "--out", out)
	awaitContent(t, out, "a "+rest)
	conn := s.dialAdmin()
	addWebInstance(t, conn, "b", 81)
	awaitContent(t, out, "a b "+rest)
	run(t, "muster", "render", "--server", replica.url, "--template", template, "--once").want(0, "a b "+rest)
	setWebAttribute(t, conn, "b/web", "musterStatus", "draining")
	awaitContent(t, out, "a "+rest)
	check(t, conn.Del(ldap.NewDelRequest(registryDN("a/web"), nil)))
	setWebAttribute(t, conn, "b/web", "musterStatus", "up")
	awaitContent(t, out, "b 81 ")
}

func TestRenderFailsForAServiceThatItCannotRead(t *testing.T) {
	t.Parallel()
	s := serveEntries(t, registryLDIF("web"), registryLDIF("a/web"))
	out := filepath.Join(t.TempDir(), "out")
	args := []string{"render", "--server", s.url(), "--template", writeFile(t, "t", `{{instances "web" | pluck "Name"}}`), "--out", out}
	r := startOngoing(t, args...)
	awaitContent(t, out, "[a]")
	conn := s.dialAdmin()
	setWebAttribute(t, conn, "web", "musterReader", adminDN)
	r.awaitRemark("there is no service or view web that you may read")
	run(t, "muster", append(args, "--once")...).want(1, "no service or view web")
	wantSameText(t, readFile(t, out), "[a]")
	check(t, conn.Del(ldap.NewDelRequest(registryDN("a/web"), nil)))
	s.muster("", "open", "web").want(0)
	awaitContent(t, out, "[]")
}

func TestHangupMakesTheFileAgain(t *testing.T) {
	t.Parallel()
	s := serveEntries(t, registryLDIF("web"), registryLDIF("a/web"),
		"dn: cn=site,ou=config,"+suffix+"\nobjectClass: musterConfig\nmusterProperty: a=1\n\n")
	template, out := writeFile(t, "t", renderNames), filepath.Join(t.TempDir(), "out")
	r := startOngoing(t, "render", "--server", s.url(), "--data", s.data, "--template", template, "--out", out)
	awaitContent(t, out, "a ")
	check(t, os.WriteFile(template, []byte("{{range}}"), 0o600))
	r.signal(syscall.SIGHUP)
	r.awaitRemark("the previous template stays")
	addWebInstance(t, s.dialAdmin(), "b", 1)
	awaitContent(t, out, "a b ")
	check(t, os.WriteFile(template, []byte(`{{property "site" "a"}}`), 0o600))
	r.signal(syscall.SIGHUP)
	awaitContent(t, out, "1")
	r.signal(syscall.SIGTERM)
	r.end().want(0)

	watcher := startOngoing(t, "config", "get", "site", "--watch", "--server", s.url(), "--data", s.data, "--out", out)
	awaitContent(t, out, "a=1\n")
	check(t, os.Remove(out))
	watcher.signal(syscall.SIGHUP)
	awaitContent(t, out, "a=1\n")
	watcher.signal(syscall.SIGTERM)
	watcher.end().want(0)
}

func TestAnOutputMayBeABindMount(t *testing.T) {
	t.Parallel()
	isolate := []string{"--map-root-user", "--mount", "sh", "-ec"}
	if probe := run(t, "unshare", append(isolate, "mount -t tmpfs none "+t.TempDir())...); probe.code != 0 {
		t.Skipf("skipped: namespaces are not allowed here: %s", probe.stderr)
	}
	s := serveEntries(t, registryLDIF("web"), registryLDIF("a/web"),
		"dn: cn=site,ou=config,"+suffix+"\nobjectClass: musterConfig\nmusterProperty: key=value\n\n")
	self, err := os.Executable()
	check(t, err)
	for _, access := range []string{"rw", "ro"} { // of the directory, as in a container with a read-only root
		source, scratch := writeFile(t, "source", "old"), t.TempDir()
		cmd := command(t, "unshare", append(isolate, `
			mount -t tmpfs none "$DIR"; : >"$DIR/out"; mount -o "remount,bind,$ACCESS" "$DIR"; mount --bind "$SOURCE" "$DIR/out"
			muster() { "$SELF" "$@" --server "$URL" --data "$DATA" --out "$DIR/out"; }
			muster config get site; cat "$SOURCE"
			muster render --once --template "$TEMPLATE" --check false || cat "$SOURCE"
			muster render --once --template "$TEMPLATE" --check 'grep -qx "a " "$MUSTER_FILE"' --reload false || ls -A "$DIR" "$TMPDIR" >&2
			muster render --once --template "$TEMPLATE" --reload 'cat "$MUSTER_FILE" >"$SOURCE.loaded"'
			ls -A "$DIR"; ls -A "$TMPDIR"`)...)
		cmd.Env = append(cmd.Env, "SELF="+self, "DIR="+t.TempDir(), "ACCESS="+access, "SOURCE="+source, "TMPDIR="+scratch,
			"URL="+s.url(), "DATA="+s.data, "TEMPLATE="+writeFile(t, "t", renderNames))
		wantSameText(t, finish(t, cmd, "").want(0, "muster-pending").stdout, "key=value\nkey=value\nout\n")
		wantSameText(t, readFile(t, source)+readFile(t, source+".loaded"), "a a ")
	}
}
