package probe

import (
	"bufio"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

var redisCauses = map[string]cause{
	"-LOADING":    "loading its data",
	"-MASTERDOWN": "cut off from its master",
	"-BUSY":       "busy with a script",
	"-MISCONF":    "unable to save its data",
	"-DENIED":     "in protected mode",
	"-NOPERM":     "the user may not PING",
	"-ERR":        "error reply",
}

// pingRedis takes NOAUTH and NOPERM for signs of life, so that a password need not be
// published in the check. It logs in only after a first PING: a password may
// hold line breaks, which a server of another kind would take for commands.
func pingRedis(conn net.Conn, h *hop) error {
	redis := redisConn{conn, bufio.NewReaderSize(conn, 2048)}
	if err := redis.ping("+PONG", "-NOAUTH", "-NOPERM"); err != nil || h.check.URI.User == nil {
		return err
	}
	if reply, err := redis.call(authCommand(h.check.URI.User)...); err != nil {
		return err
	} else if reply != "+OK" {
		return errLoginRefused
	}
	return redis.ping("+PONG")
}

// authCommand takes a lone word for the password, as redis-cli does.
func authCommand(user *url.Userinfo) []string {
	password, hasPassword := user.Password()
	if !hasPassword || user.Username() == "" {
		return []string{"AUTH", user.Username() + password}
	}
	return []string{"AUTH", user.Username(), password}
}

type redisConn struct {
	conn    net.Conn
	replies *bufio.Reader
}

func (r redisConn) ping(passing ...string) error {
	reply, err := r.call("PING")
	if err != nil || slices.Contains(passing, reply) {
		return err
	}
	if known, isKnown := redisCauses[reply]; isKnown {
		return known
	}
	return errUnexpectedReply
}

// call sends bulk strings, and returns the first word of a one-line reply.
func (r redisConn) call(words ...string) (string, error) {
	command := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		command = fmt.Appendf(command, "$%d\r\n%s\r\n", len(word), word)
	}
	if _, err := r.conn.Write(command); err != nil {
		return "", err
	}
	line, err := r.replies.ReadSlice('\n')
	word, _, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	return word, err
}
