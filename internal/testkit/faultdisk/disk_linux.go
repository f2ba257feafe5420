package faultdisk

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"

	"example.com/muster/internal/testkit"
)

// Call is a kind of system call.
type Call string

// The calls that a Disk sees.
const (
	Write Call = "write"
	Grow  Call = "growth"
	Sync  Call = "sync"
)

// sector is what a disk writes whole or not at all.
const sector = 512

// Disk knows which bytes and names of one directory are durable.
type Disk struct {
	dir string
	// before comes before each call, and may fail it.
	before func(Call) syscall.Errno

	mu    sync.Mutex // guards the fields below
	files map[uint64]*file
	// names are those of the directory's last sync.
	names map[string]*file
	err   error
}

type file struct {
	// handle keeps its inode from being used again.
	handle  *os.File
	durable sparse
	// dirty holds the sectors that the next sync stores.
	dirty map[int]bool
}

// Watch takes all that is in a directory now for durable. before is called on another goroutine, and must
// not write or sync. Only one Disk works at a time.
func Watch(t *testing.T, dir string, before func(*Disk, Call) syscall.Errno) *Disk {
	t.Helper()
	d := &Disk{dir: dir, files: map[uint64]*file{}}
	d.before = func(call Call) syscall.Errno { return before(d, call) }
	d.names = d.list()
	for _, f := range d.names {
		content, err := io.ReadAll(f.handle)
		d.note(err)
		f.durable = sparse{content, len(content)}
	}
	watched.Store(d)
	return d
}

// Stop ends the watch.
func (d *Disk) Stop(t *testing.T) {
	t.Helper()
	watched.Store(nil)
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range d.files {
		d.note(f.handle.Close())
	}
	testkit.Check(t, d.err)
}

func (d *Disk) note(err error) { d.err = errors.Join(d.err, err) }

func (d *Disk) list() map[string]*file {
	entries, err := os.ReadDir(d.dir)
	d.note(err)
	names := map[string]*file{}
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			names[entry.Name()] = d.fileAt(filepath.Join(d.dir, entry.Name()))
		}
	}
	return names
}

func (d *Disk) fileAt(path string) *file {
	var status syscall.Stat_t
	d.note(syscall.Stat(path, &status))
	if d.files[status.Ino] == nil {
		handle, err := os.Open(path)
		d.note(err)
		d.files[status.Ino] = &file{handle: handle, dirty: map[int]bool{}}
	}
	return d.files[status.Ino]
}

func (d *Disk) take(call Call, descriptor, offset, size int) syscall.Errno {
	link := fmt.Sprint("/proc/self/fd/", descriptor)
	path, _ := os.Readlink(link)
	if path != d.dir && filepath.Dir(path) != d.dir {
		return 0
	}
	errno := d.before(call)

	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case path == d.dir && errno == 0:
		d.names = d.list()
	case path == d.dir:
	case call == Write && errno == 0:
		for at := offset / sector; at*sector < offset+size; at++ {
			d.fileAt(link).dirty[at] = true
		}
	case call == Sync:
		f := d.fileAt(link)
		if errno == 0 {
			f.durable = d.stored(f, func() bool { return true })
		}
		clear(f.dirty) // after a failure too: Linux then takes the pages for clean
	}
	return errno
}

// stored returns a file's durable bytes at its present size, with the dirty sectors that have reached the disk.
func (d *Disk) stored(f *file, reached func() bool) sparse {
	info, err := f.handle.Stat()
	if err != nil {
		d.note(err)
		return sparse{}
	}
	size := int(info.Size())
	start := bytes.Clone(f.durable.start[:min(size, len(f.durable.start))])
	for _, number := range slices.Sorted(maps.Keys(f.dirty)) {
		if from, to := number*sector, min(size, (number+1)*sector); from < to && reached() {
			start = append(start, make([]byte, max(0, to-len(start)))...)
			_, err := f.handle.ReadAt(start[from:to], int64(from))
			d.note(err)
		}
	}
	return sparse{start, size}
}

// Image is the files of a directory by their names.
type Image map[string]sparse

// sparse is a file that has only zeros after its start.
type sparse struct {
	start []byte
	size  int
}

// Cut returns what the directory may hold if the power fails now: only what was synced, all that was written, or some of that.
func (d *Disk) Cut(random *rand.Rand) []Image {
	d.mu.Lock()
	defer d.mu.Unlock()
	synced, written, torn := Image{}, Image{}, Image{}
	for name, f := range d.names {
		synced[name] = f.durable
	}
	present := d.list()
	for name, f := range present {
		written[name] = d.stored(f, func() bool { return true })
	}
	names := []map[string]*file{d.names, present}[random.IntN(2)]
	for _, name := range slices.Sorted(maps.Keys(names)) {
		torn[name] = d.stored(names[name], func() bool { return random.IntN(4) > 0 })
	}
	return []Image{synced, written, torn}
}

// Sum tells images apart.
func (i Image) Sum() string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(i)) {
		fmt.Fprintln(sum, name, i[name].size, len(i[name].start))
		sum.Write(i[name].start)
	}
	return string(sum.Sum(nil))
}

// Write puts the files into a directory, in the place of all that is there.
func (i Image) Write(t *testing.T, dir string) {
	t.Helper()
	testkit.Check(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)))
	for name, content := range i {
		path := filepath.Join(dir, name)
		testkit.Check(t, errors.Join(os.WriteFile(path, content.start, 0o600), os.Truncate(path, int64(content.size))))
	}
}
