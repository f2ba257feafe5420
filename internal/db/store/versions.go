package store

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sort"

	bolt "go.etcd.io/bbolt"
)

// keptVersions is how many changes of an entry outlive the log, unless they are transient.
const keptVersions = 50

// floorsBucket holds by UUID the place and CSN of the last version that an
// entry has lost, once it has lost one for want of room. A file may lack it.
var floorsBucket = []byte("floors")

// Kept is what outlives the log of one entry's history.
type Kept struct {
	// Versions come the oldest first.
	Versions []Change
	// Capped says that older ones may have been dropped. If Floor has a
	// revision, it is the last of those, with no more than its place and CSN.
	Capped bool
	Floor  Change
}

// Versions returns those of one entry.
func (s *Store) Versions(uuid string) (kept Kept, err error) {
	c := chunk{store: s}
	err = s.view(func(tx reading) error {
		if record := floorOf(tx.Tx, []byte(uuid)); record != nil {
			payload, err := unseal([]byte(uuid), record)
			if err != nil {
				return s.damaged(fmt.Errorf("record %s of its floors: %w", uuid, err))
			}
			at := placeOf(payload)
			kept.Floor = Change{Revision: at.revision, Index: at.index, CSN: string(payload[changeKeySize:])}
		}
		const unlimited = 1<<31 - 1
		cursor := tx.records(versionsBucket)
		key, record := cursor.Seek([]byte(uuid))
		return c.gather(key, record, []byte(uuid), cursor.Next, unlimited)
	})
	kept.Versions, kept.Capped = c.changes, len(c.changes) >= keptVersions || kept.Floor.Revision > 0
	return kept, err
}

func floorOf(tx *bolt.Tx, uuid []byte) []byte {
	if floors := tx.Bucket(floorsBucket); floors != nil {
		return floors.Get(uuid)
	}
	return nil
}

// versionWriter changes the kept versions within one transaction.
type versionWriter struct {
	store *Store
	tx    *bolt.Tx
	tally *counts
}

type version struct{ key, record []byte }

func (h versionWriter) versionsOf(uuid string) (versions []version) {
	cursor := recordsIn(h.tx, versionsBucket)
	for key, record := cursor.Seek([]byte(uuid)); bytes.HasPrefix(key, []byte(uuid)); key, record = cursor.Next() {
		versions = append(versions, version{bytes.Clone(key), record})
	}
	return versions
}

// keep files a change under its entry. Once an entry's deletion leaves the log
// its versions go too, or churn would fill the file.
func (h versionWriter) keep(change Change) error {
	if change.Added == "" {
		if err := h.drop(h.versionsOf(change.UUID), false); err != nil || h.tx.Bucket(floorsBucket) == nil {
			return err
		}
		return h.tx.Bucket(floorsBucket).Delete([]byte(change.UUID))
	}
	payload := change.encode()
	h.tally.VersionBytes += int64(len(payload) + checksumSize)
	if err := storeRecord(h.tx.Bucket(versionsBucket), change.versionKey(), payload); err != nil {
		return err
	}
	versions := h.versionsOf(change.UUID)
	return h.drop(versions[:max(0, len(versions)-keptVersions)], floorOf(h.tx, []byte(change.UUID)) != nil)
}

// drop takes the oldest versions of one entry.
func (h versionWriter) drop(versions []version, setsFloor bool) error {
	for i, v := range versions {
		change, err := decodeChange(v.key, v.record)
		if err != nil {
			return h.store.damagedRecord(versionsBucket, v.key, err)
		}
		h.tally.VersionBytes -= int64(len(v.record))
		err = deleteRecord(h.tx.Bucket(versionsBucket), v.key)
		if key, renames := h.store.renameKey(change), h.tx.Bucket(renamesBucket); err == nil && key != nil && renames != nil {
			err = renames.Delete(key)
		}
		if err == nil && setsFloor && i == len(versions)-1 {
			err = h.setFloor(change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h versionWriter) setFloor(lost Change) error {
	floors, err := h.tx.CreateBucketIfNotExists(floorsBucket)
	if err != nil {
		return err
	}
	return putOrDelete(floors, []byte(lost.UUID), append(lost.key(), lost.CSN...))
}

// versionSize is the bytes of one entry's versions.
type versionSize struct {
	uuid  string
	bytes int64
}

// trimPlan is a plan to bring the versions down to goal. The entries that hold
// the most are cut to one level, so a large document costs no other its history.
type trimPlan struct {
	holders     []versionSize
	level, goal int64
}

// survey looks at the keys and sizes alone.
func (s *Store) survey() (all []versionSize, total int64, err error) {
	err = s.view(func(tx reading) error {
		return tx.records(versionsBucket).each(func(key, record []byte) error {
			if uuid := key[:len(key)-changeKeySize]; all == nil || all[len(all)-1].uuid != string(uuid) {
				all = append(all, versionSize{uuid: string(uuid)})
			}
			all[len(all)-1].bytes += int64(len(record))
			total += int64(len(record))
			return nil
		})
	})
	return all, total, err
}

func planTrim(all []versionSize, goal int64) trimPlan {
	level := int64(sort.Search(int(goal), func(below int) bool {
		var left int64
		for _, h := range all {
			left += min(h.bytes, int64(below)+1)
		}
		return left > goal
	}))
	all = slices.DeleteFunc(all, func(h versionSize) bool { return h.bytes <= level })
	slices.SortStableFunc(all, func(a, b versionSize) int { return cmp.Compare(b.bytes, a.bytes) })
	return trimPlan{all, level, goal}
}

// trimVersions drops some if they exceed the limit, and reports whether there may be more to drop.
func (s *Store) trimVersions(limit, stepBytes int64) (more bool, err error) {
	if len(s.trimPlan.holders) == 0 {
		if s.counts.VersionBytes <= limit {
			return false, nil
		}
		all, total, err := s.survey()
		if err != nil {
			return false, err
		}
		s.counts.VersionBytes = total
		s.trimPlan = planTrim(all, limit-limit/8) // with room to spare, as a survey is long
	}
	plan := s.trimPlan
	err = s.update(s.db.Load(), func(tx *bolt.Tx, tally *counts) error {
		h, stop := versionWriter{s, tx, tally}, max(plan.goal, tally.VersionBytes-stepBytes)
		for dropped := 0; len(plan.holders) > 0 && dropped < trimStep && tally.VersionBytes > stop; {
			versions := h.versionsOf(plan.holders[0].uuid)
			var held, freed int64
			for _, v := range versions {
				held += int64(len(v.record))
			}
			count := 0
			for ; held-freed > plan.level && tally.VersionBytes-freed > stop; count++ {
				freed += int64(len(versions[count].record))
			}
			if err := h.drop(versions[:count], true); err != nil {
				return err
			}
			dropped += count
			if held-freed <= plan.level {
				plan.holders = plan.holders[1:]
			}
		}
		return nil
	})
	if err != nil || s.counts.VersionBytes <= plan.goal {
		plan = trimPlan{}
	}
	s.trimPlan = plan
	return len(plan.holders) > 0 || s.counts.VersionBytes > limit, err
}
