package sidecar

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// memory is what the sidecars of one service on this machine leave for later
// runs. Whatever is missing or unreadable there only makes them wait.
type memory struct {
	// dir is empty if there is no place for it.
	dir string
	// locks holds, by instance, the files that show this sidecar to be alive.
	locks map[string]*os.File
	// dead is the prefix of incarnations that the last lock was left with.
	dead string
}

// newMemory keeps apart the services that have one name on different servers.
func newMemory(config *Config) *memory {
	m := &memory{locks: map[string]*os.File{}}
	if config.StateDir != "" {
		key := sha256.Sum256(fmt.Append(nil, config.Service, slices.Sorted(slices.Values(config.Connection.Server))))
		m.dir = filepath.Join(config.StateDir, fmt.Sprintf("%.100s-%x", config.Service, key[:8]))
	}
	return m
}

// read returns "" for what is not remembered.
func (m *memory) read(file string) string {
	if m.dir == "" {
		return ""
	}
	content, _ := os.ReadFile(filepath.Join(m.dir, file))
	return strings.TrimSpace(string(content))
}

func (m *memory) prepare() error {
	if m.dir == "" {
		return errors.New("this user has no home directory")
	}
	return os.MkdirAll(m.dir, 0o700)
}

func (m *memory) write(file, word string) error {
	if m.read(file) == word {
		return nil
	}
	if err := m.prepare(); err != nil {
		return err
	}
	path := filepath.Join(m.dir, file)
	err := renameio.WriteFile(path, []byte(word+"\n"), 0o600)
	if err != nil {
		_ = os.Remove(path) // which works on a full disk, and the old word is false
	}
	return err
}

func (m *memory) terms() terms             { return terms(m.read("policy")) }
func (m *memory) storeTerms(t terms) error { return m.write("policy", string(t)) }

func (m *memory) usedName(name string) bool   { return m.read(name+".name") == name }
func (m *memory) storeName(name string) error { return m.write(name+".name", name) }

// succeed locks the instance's file until this process ends, and signs it with
// its prefix. It returns the prefix of an earlier sidecar that is certainly dead, or "".
func (m *memory) succeed(name, prefix string) (dead string) {
	if m.locks[name] != nil {
		return m.dead
	}
	if m.prepare() != nil {
		return ""
	}
	file, err := os.OpenFile(filepath.Join(m.dir, name+".lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return ""
	}
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		_ = file.Close()
		return ""
	}
	// If either fails, a successor waits for the lease to end.
	signed, _ := io.ReadAll(io.LimitReader(file, int64(len(prefix))))
	_, _ = file.WriteAt([]byte(prefix), 0)
	m.locks[name], m.dead = file, string(signed)
	return m.dead
}

func (m *memory) unlock() {
	for _, file := range m.locks {
		_ = file.Close() // it holds nothing that must last
	}
}
