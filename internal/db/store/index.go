package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"unicode"

	bolt "go.etcd.io/bbolt"

	"example.com/muster/schema"
)

// The index of the log is written behind the commits, a segment at a time, so
// a commit dirties no page for it. A segment cuts its records into runs, and
// holds the sorted hashes of the terms in each. What is not yet in a segment is
// read whole, so the index only ever saves time, and backups leave it out.

var (
	// indexBucket holds the segments by where they end.
	indexBucket = []byte("index")
	// renamesBucket holds, for each rename among the kept versions, the term of the old name and the version's key.
	renamesBucket = []byte("renames")
)

const (
	runChanges, runBytes = 16, 32 << 10
	// A posting is the top three bytes of a term, and the number of a run.
	runMask, postingSize = 1<<8 - 1, 4
	// A segment is complete with either.
	segmentChanges, segmentBytes = runChanges * (runMask + 1), 2 << 20
)

// indexing is what the writer knows of the indexes.
type indexing struct {
	// changes and bytes count what is in no segment, if isKnown is set.
	changes, bytes int
	isKnown        bool
	// open is the segment that has yet to be complete, or nil.
	open *segment
	// renamesFrom is the next version to look at while the renames are being gathered.
	renamesFrom []byte
}

// UseSchema gives the store what it needs to index names. Call it before any reader starts.
func (s *Store) UseSchema(names *schema.Schema) {
	const layout = "1"
	s.names, s.stamp = names, hashOn(hashStart, layout+unicode.Version+names.Extra())
}

// current returns one of the indexes, unless it is missing or its names were normalised otherwise.
func (s *Store) current(tx *bolt.Tx, name []byte) *bolt.Bucket {
	if bucket := tx.Bucket(name); bucket != nil && s.names != nil && bucket.Sequence() == s.stamp {
		return bucket
	}
	return nil
}

func emptyBucket(tx *bolt.Tx, name []byte) (*bolt.Bucket, error) {
	if tx.Bucket(name) != nil {
		if err := tx.DeleteBucket(name); err != nil {
			return nil, err
		}
	}
	return tx.CreateBucket(name)
}

func (s *Store) noteLogged(size int) {
	s.indexing.changes++
	s.indexing.bytes += size
	s.untrimmed += int64(size)
}

// IndexIsDue reports whether Index may have work to do. A backlog comes first: the readers that file it change the counts.
func (s *Store) IndexIsDue() bool {
	return s.names != nil && !s.HasBacklog() && (!s.indexing.isKnown || s.indexing.changes >= segmentChanges || s.indexing.bytes >= segmentBytes)
}

// Index does a short step of indexing. Only the goroutine that writes may call it.
func (s *Store) Index() error {
	s.indexing.isKnown = false
	if more, err := s.indexRenames(); more || err != nil {
		return err
	}
	const segmentsPerStep = 2
	var (
		complete []*segment
		open     = cmp.Or(s.indexing.open, new(segment))
	)
	err := s.view(func(tx reading) error {
		var from []byte
		if open.changes > 0 {
			from = open.end.key()
		} else if index := s.current(tx.Tx, indexBucket); index != nil {
			from, _ = index.Cursor().Last()
		}
		cursor := recordsIn(tx.Tx, logBucket)
		for key, record := cursor.Seek(from); key != nil && len(complete) < segmentsPerStep; key, record = cursor.Next() {
			change, err := peekChange(key, record)
			if err != nil {
				return s.damagedRecord(logBucket, key, err)
			}
			open.add(s.names, change, len(record))
			if open.isComplete() {
				complete, open = append(complete, open), new(segment)
			}
		}
		return nil
	})
	if err == nil && complete != nil {
		err = s.update(s.db.Load(), func(tx *bolt.Tx, _ *counts) error { return s.putSegments(tx, complete) })
	}
	s.indexing = indexing{changes: open.changes, bytes: open.bytes, isKnown: err == nil && len(complete) < segmentsPerStep}
	if err == nil {
		s.indexing.open = open
	}
	return err
}

func (s *Store) putSegments(tx *bolt.Tx, segments []*segment) (err error) {
	index := s.current(tx, indexBucket)
	if index == nil {
		if index, err = emptyBucket(tx, indexBucket); err != nil {
			return err
		}
		err = index.SetSequence(s.stamp)
	}
	for _, g := range segments {
		err = errors.Join(err, putOrDelete(index, g.end.key(), g.encode()))
	}
	return err
}

// dropSegments drops those that end by a place.
func dropSegments(tx *bolt.Tx, end place) error {
	index := tx.Bucket(indexBucket)
	if index == nil {
		return nil
	}
	var keys [][]byte
	cursor := index.Cursor()
	for key, _ := cursor.First(); key != nil && bytes.Compare(key, end.key()) <= 0; key, _ = cursor.Next() {
		keys = append(keys, bytes.Clone(key))
	}
	return deleteAll(index, keys)
}

// deleteAll takes keys that were gathered first, since a cursor skips after a delete.
func deleteAll(bucket *bolt.Bucket, keys [][]byte) error {
	for _, key := range keys {
		if err := deleteRecord(bucket, key); err != nil {
			return err
		}
	}
	return nil
}

// segment is one being made.
type segment struct {
	starts   []place
	end      place
	postings []uint32
	terms    []term

	changes, bytes int
	// These count the last run.
	runChanges, runBytes int
}

func (g *segment) add(names *schema.Schema, change Change, size int) {
	// A large record gets a run of its own, so that it is not read for its neighbours.
	if g.starts == nil || len(g.starts) <= runMask && (g.runChanges == runChanges || g.runBytes+size > runBytes) {
		g.starts, g.runChanges, g.runBytes = append(g.starts, change.place()), 0, 0
	}
	g.terms = appendTerms(g.terms[:0], names, change)
	for _, t := range g.terms {
		g.postings = append(g.postings, t.posting()|uint32(len(g.starts)-1))
	}
	g.end = change.place().next()
	g.changes, g.bytes, g.runChanges, g.runBytes = g.changes+1, g.bytes+size, g.runChanges+1, g.runBytes+size
}

func (g *segment) isComplete() bool {
	return g.bytes >= segmentBytes || len(g.starts) > runMask && g.runChanges == runChanges
}

// encode writes the number of the last run, where each starts, and the postings.
func (g *segment) encode() []byte {
	payload := []byte{byte(len(g.starts) - 1)}
	for _, start := range g.starts {
		payload = append(payload, start.key()...)
	}
	slices.Sort(g.postings)
	for _, posting := range slices.Compact(g.postings) {
		payload = binary.BigEndian.AppendUint32(payload, posting)
	}
	return payload
}

// appendRuns appends the runs of a stored segment that may have one of the sorted postings' terms.
func appendRuns(spans []span, key, record []byte, wanted []uint32) ([]span, error) {
	payload, err := unseal(key, record)
	if err != nil {
		return nil, fmt.Errorf("record %x of its index: %w", key, err)
	}
	runs := int(payload[0]) + 1
	starts, postings := payload[1:1+runs*changeKeySize], payload[1+runs*changeKeySize:]
	at := func(i int) uint32 { return binary.BigEndian.Uint32(postings[i*postingSize:]) }
	var hit [runMask + 1]bool
	count := len(postings) / postingSize
	for _, posting := range wanted {
		for i := sort.Search(count, func(i int) bool { return at(i) >= posting }); i < count && at(i)&^runMask == posting; i++ {
			hit[at(i)&runMask] = true
		}
	}
	for run := range runs {
		if !hit[run] {
			continue
		}
		end := key
		if run+1 < runs {
			end = starts[(run+1)*changeKeySize:]
		}
		spans = appendSpan(spans, span{placeOf(starts[run*changeKeySize:]), placeOf(end)})
	}
	return spans, nil
}

// indexRenames gathers some renames from the kept versions, unless that has been done.
func (s *Store) indexRenames() (more bool, err error) {
	var isDone bool
	err = s.view(func(tx reading) error {
		first, _ := tx.records(versionsBucket).First()
		isDone = s.current(tx.Tx, renamesBucket) != nil || first == nil && s.indexing.renamesFrom == nil
		return nil
	})
	if isDone || err != nil {
		return false, err
	}
	next := s.indexing.renamesFrom
	err = s.update(s.db.Load(), func(tx *bolt.Tx, _ *counts) (err error) {
		if next == nil {
			if _, err := emptyBucket(tx, renamesBucket); err != nil {
				return err
			}
		}
		const step = 32 * historyChunk
		c, cursor := chunk{store: s}, recordsIn(tx, versionsBucket)
		key, record := cursor.Seek(next)
		if err := c.gather(key, record, nil, cursor.Next, step); err != nil {
			return err
		}
		if len(c.changes) == 0 {
			next = nil
			return tx.Bucket(renamesBucket).SetSequence(s.stamp)
		}
		next = append(c.changes[len(c.changes)-1].versionKey(), 0)
		return s.noteRenames(tx, c.changes)
	})
	if err == nil {
		s.indexing.renamesFrom = next
	}
	return next != nil, err
}

// renameKey returns nil unless the change is a rename.
func (s *Store) renameKey(change Change) []byte {
	if s.names == nil || change.Added == "" || !change.Vacates() {
		return nil
	}
	before, _ := change.Names()
	dn, _ := s.names.ParseDN(before) // the root for what is no name, which nobody looks up
	return slices.Concat(numberKey(uint64(termOf(vacatedTerm, dn.Key()))), change.versionKey())
}

// noteRenames takes changes that have become kept versions.
func (s *Store) noteRenames(tx *bolt.Tx, changes []Change) error {
	renames := tx.Bucket(renamesBucket)
	if renames == nil {
		return nil
	}
	var keys [][]byte
	for _, change := range changes {
		if key := s.renameKey(change); key != nil {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, bytes.Compare) // bbolt is slow on keys out of order
	for _, key := range keys {
		if err := renames.Put(key, seal(key, nil)); err != nil {
			return err
		}
	}
	return nil
}

// checkOptional reads the buckets that a file may lack.
func (s *Store) checkOptional(tx *bolt.Tx) error {
	for _, name := range [...][]byte{indexBucket, renamesBucket, floorsBucket} {
		if tx.Bucket(name) == nil {
			continue
		}
		err := tx.Bucket(name).ForEach(func(key, record []byte) error {
			_, err := unseal(key, record)
			return err
		})
		if err != nil {
			return s.damaged(fmt.Errorf("a record of its %s: %w", name, err))
		}
	}
	return nil
}
