package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"example.com/muster/internal/db/disk"
	"example.com/muster/schema"
)

// Format is the version of the file layout that this program writes. It reads
// every earlier one.
const Format = 3

const fileName, journalName = "muster.db", "muster.journal"

// AdminPasswordPath returns where a data directory holds the generated password.
func AdminPasswordPath(dir string) string { return filepath.Join(dir, "admin.password") }

// AdminKeyPath returns where a data directory holds the key by which its server proves to be that.
func AdminKeyPath(dir string) string { return filepath.Join(dir, "admin.key") }

// AdminDNPath returns where a data directory says whose password that is.
func AdminDNPath(dir string) string { return filepath.Join(dir, "admin.dn") }

var (
	metaBucket     = []byte("meta")
	entriesBucket  = []byte("entries")
	leasesBucket   = []byte("leases")
	logBucket      = []byte("log")
	versionsBucket = []byte("versions")
	allBuckets     = [][]byte{metaBucket, entriesBucket, leasesBucket, logBucket, versionsBucket}
	// stagedBucket exists only while a large revision is on its way.
	stagedBucket = []byte("staged")

	formatKey   = []byte("format")
	settingsKey = []byte("settings")
	stateKey    = []byte("state")
	countsKey   = []byte("counts")
)

// Settings is what a store remembers of how it was started.
type Settings struct {
	Suffix string `json:"suffix"`
	// Schema is the definitions beyond the built-in ones.
	Schema string `json:"schema"`
	// Zone sums up the flags that shape DNS answers.
	Zone string `json:"zone"`
	// Seed is the secret that the server's keys are derived from.
	Seed string `json:"seed"`
	// Cluster is nil for a single server.
	Cluster *Cluster `json:"cluster,omitempty"`
}

// State is the counters that only ever rise.
type State struct {
	Revision uint64 `json:"revision"`
	CSN      string `json:"csn"`
	Serial   uint32 `json:"serial"`
	LastID   uint64 `json:"lastId"`
	// Epoch is the highest musterEpoch that has been given out.
	Epoch uint64 `json:"epoch,omitzero"`
	// ZoneStart is the earliest state from which the log explains every change of the zone.
	ZoneStart Mark `json:"zoneStart,omitzero"`
	// Replica is no counter, but must change in step with the entries.
	Replica Replica `json:"replica,omitzero"`
	// MovedCSN is the CSN since which every entry has kept its name.
	MovedCSN string `json:"movedCsn"`
	// PrivateSince is the CSN since which documents, accounts and credentials have
	// been private: "0" if always, and empty in format 2.
	PrivateSince string `json:"privateSince,omitzero"`
	// Purges counts the batches with a Purge.
	Purges uint64 `json:"purges,omitzero"`
	// Restored is the last of the revisions that a restore has skipped, since the lost server may have used them.
	Restored uint64 `json:"restored,omitzero"`
	// Parts counts those that have been staged of a large revision. They are dropped when it returns to 0 unadopted.
	Parts int `json:"parts,omitzero"`
	// Applied is the index, in a cluster's log, of the last batch. Raft's own may run ahead of the data.
	Applied uint64 `json:"applied,omitzero"`
}

// Mark names one state.
type Mark struct {
	Revision uint64 `json:"revision"`
	Serial   uint32 `json:"serial"`
}

// RestartZone moves the serial on for a change of the zone that the log does not record.
func (s *State) RestartZone(step uint32) {
	s.Serial += step
	s.ZoneStart = Mark{s.Revision, s.Serial}
}

// counts lets a reader notice lost records, and the log be trimmed by size.
type counts struct {
	Entries    int64 `json:"entries"`
	LogChanges int64 `json:"logChanges"`
	LogBytes   int64 `json:"logBytes"`
	// LogFloor is the CSN of the last change before the log's first.
	LogFloor string `json:"logFloor"`
	// VersionBytes is the size of the kept versions, once VersionsCounted is set.
	VersionBytes    int64 `json:"versionBytes,omitzero"`
	VersionsCounted bool  `json:"versionsCounted,omitzero"`
	// Unscrubbed is set from a purge until the pages that it freed have been overwritten.
	Unscrubbed bool `json:"unscrubbed,omitzero"`
	// Adopted is the revision of the staged parts, from its commit until the backlog has been filed.
	Adopted Mark `json:"adopted,omitzero"`
	// Journal is the salt of the lap that follows the file's last commit, if there may be one.
	Journal disk.Salt `json:"journal,omitzero"`
}

// Store is a locked data directory. One goroutine at a time may write to it.
type Store struct {
	path string
	lock *os.File
	// db is nil until the file exists. Replace changes it under the readers.
	db atomic.Pointer[bolt.DB]
	// lostHeader says that the file may have fallen back by one commit.
	lostHeader bool
	// owesFreelist says that this process's last commit left out the list of free pages.
	owesFreelist bool
	// reading is held shared by every reader, so that a scrub can wait for them.
	reading sync.RWMutex
	// captures counts the backups that are reading the history.
	captures atomic.Int32
	// failure is set before failed is closed.
	failed  chan struct{}
	failure error

	// names is nil unless the history is indexed. stamp stands for how it normalises them.
	names    *schema.Schema
	stamp    uint64
	indexing indexing
	trimPlan trimPlan
	// untrimmed counts the bytes logged since the last Trim.
	untrimmed int64

	backlog backlog
	lap     atomic.Pointer[lap]

	// These are the writing goroutine's. While there is a backlog, whoever files it has scratch and counts, under backlog.writing.
	journal  disk.Journal
	scratch  *scratch
	format   int
	settings Settings
	state    State
	counts   counts
}

// Size returns the bytes of the file, or 0 while there is none.
func (s *Store) Size() int64 {
	info, err := os.Stat(s.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Open locks the data directory, making it if need be, and opens the file in
// it if there is one.
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return open(dir, false)
}

// OpenReadOnly opens an existing store and will not change it.
func OpenReadOnly(dir string) (*Store, error) { return open(dir, true) }

func open(dir string, readOnly bool) (*Store, error) {
	lock, err := lockDirectory(dir)
	if err != nil {
		return nil, err
	}
	s := storeIn(dir, lock)
	if err = s.openFile(readOnly); errors.Is(err, fs.ErrNotExist) && !readOnly {
		err = checkNoJournal(dir)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func storeIn(dir string, lock *os.File) *Store {
	s := &Store{path: filepath.Join(dir, fileName), lock: lock, journal: disk.Journal{Path: filepath.Join(dir, journalName)}, failed: make(chan struct{})}
	s.lap.Store(newLap(0))
	return s
}

func lockDirectory(dir string) (*os.File, error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("the data directory %s is in use by another Muster process", dir)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func boltOptions(readOnly bool) *bolt.Options {
	return &bolt.Options{
		ReadOnly:     readOnly,
		Timeout:      time.Second,
		FreelistType: bolt.FreelistMapType,
		// Address space, not memory: growing the map would stall behind readers.
		InitialMmapSize: 1 << 30,
	}
}

func (s *Store) openFile(readOnly bool) (err error) {
	info, err := os.Stat(s.path)
	if err != nil {
		return err
	}
	if info.Size() == 0 { // bbolt would make a new database of it
		return s.damaged(errors.New("it is empty"))
	}
	defer s.catchDamage(&err, debug.SetPanicOnFault(true))
	// For reading first: opening it for writing already follows its pages.
	if err := s.openBolt(true); err != nil {
		return err
	}
	if err := s.db.Load().View(s.readMeta); err != nil {
		return err
	}
	if err := s.recoverLap(readOnly); err != nil {
		return err
	}
	if readOnly && s.HasBacklog() {
		return fmt.Errorf("%s is whole, but its server was killed just after a large write: start and stop it once", s.path)
	}
	if readOnly {
		return nil
	}
	if err := s.db.Load().Close(); err != nil {
		return err
	}
	if err := disk.RewriteHeaders(s.path); err != nil {
		return err
	}
	if err := s.openBolt(false); err != nil {
		return err
	}
	return s.Scrub()
}

func (s *Store) openBolt(readOnly bool) error {
	options := boltOptions(readOnly)
	options.NoFreelistSync = true // or opening would write; each commit decides anew
	db, err := bolt.Open(s.path, 0o600, options)
	s.db.Store(db)
	if _, fromSystem := errors.AsType[syscall.Errno](err); fromSystem || errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("cannot open %s: %w", s.path, err)
	}
	if err == nil {
		db.AllocSize = growthStep
	}
	return s.damaged(err)
}

// growthStep is how far the file grows ahead of its pages. Each step costs a sync.
const growthStep = 2 << 20

func (s *Store) readMeta(tx *bolt.Tx) (err error) {
	if s.lostHeader, err = checkPages(tx); err != nil {
		return s.damaged(err)
	}
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return fmt.Errorf("%s is not a Muster store", s.path)
	}
	if s.format, err = strconv.Atoi(string(meta.Get(formatKey))); err != nil || s.format < 1 {
		return s.damaged(errors.New("its format version is unreadable"))
	}
	if s.format > Format {
		return fmt.Errorf("%s has format %d, but this Muster reads only up to format %d: run a newer Muster", s.path, s.format, Format)
	}
	for _, name := range allBuckets {
		if tx.Bucket(name) == nil {
			return s.damaged(fmt.Errorf("it lacks its %s", name))
		}
	}
	err = errors.Join(getJSON(meta, settingsKey, &s.settings), getJSON(meta, stateKey, &s.state), getJSON(meta, countsKey, &s.counts))
	if staged := tx.Bucket(stagedBucket); staged != nil && s.counts.Adopted != (Mark{}) {
		s.backlog.queued.Store(uint64(staged.Stats().KeyN))
	}
	return s.damaged(err)
}

func (s *Store) damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s is damaged: %w", s.path, err)
}

func (s *Store) damagedRecord(bucket, key []byte, err error) error {
	return s.damaged(fmt.Errorf("record %x of its %s: %w", key, bucket, err))
}

// catchDamage turns the panics and faults with which bbolt meets a bad page
// into an error.
func (s *Store) catchDamage(err *error, panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	if cause := recover(); cause != nil {
		*err = s.damaged(fmt.Errorf("%v", cause))
	}
}

// view reads the buckets with all that has been committed in its place.
func (s *Store) view(read func(reading) error) error {
	if err := s.catchUp(); err != nil {
		return err
	}
	return s.viewAsItIs(read)
}

func (s *Store) viewAsItIs(read func(reading) error) (err error) {
	defer s.catchDamage(&err, debug.SetPanicOnFault(true))
	s.reading.RLock()
	defer s.reading.RUnlock()
	l, db := s.lap.Load(), s.db.Load()
	inView := func(tx *bolt.Tx) error { return read(reading{tx, l.after(tx)}) }
	if err = db.View(inView); errors.Is(err, bolterrors.ErrDatabaseNotOpen) && db != s.db.Load() {
		return s.db.Load().View(inView)
	}
	return err
}

// IsNew reports whether the file has yet to be made, by Create.
func (s *Store) IsNew() bool { return s.db.Load() == nil }

// Format returns the file's, which a Batch with Upgrade raises.
func (s *Store) Format() int { return s.format }

// Settings returns what was last committed.
func (s *Store) Settings() Settings { return s.settings }

// State returns what was last committed.
func (s *Store) State() State { return s.state }

// Close closes the file and unlocks the directory.
func (s *Store) Close() error {
	var err error
	if db := s.db.Load(); db != nil {
		if !db.IsReadOnly() {
			if s.catchUp() == nil && s.endLap() == nil { // or else the next server does
				_ = s.journal.Remove() // nothing refers to it
			}
		}
		if s.owesFreelist && s.Err() == nil {
			_ = db.Update(func(*bolt.Tx) error { // or else the next start finds the free pages
				db.NoFreelistSync = false
				return nil
			})
		}
		err = db.Close()
	}
	return errors.Join(err, s.journal.Close(), s.lock.Close())
}

func getJSON[T Settings | State | counts](bucket *bolt.Bucket, key []byte, into *T) error {
	payload, err := unseal(key, bucket.Get(key))
	if err != nil {
		return fmt.Errorf("the record of its %s: %w", key, err)
	}
	return json.Unmarshal(payload, into)
}

func putJSON[T Settings | State | counts](bucket *bolt.Bucket, key []byte, value T) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, seal(key, payload))
}
