package db

import (
	"errors"
	"time"

	"example.com/muster/internal/db/csn"
	"example.com/muster/internal/db/store"
)

// upkeep is the writer's care of the history: trimming it, and indexing it.
type upkeep struct {
	// latest is the first revision of the last commit, which was shown at shown.
	latest uint64
	shown  time.Time
	// failed leaves the next attempt to the timer.
	failed bool
}

func (d *Directory) retention() store.Retention {
	versions := d.config.HistoryBytes / 4
	keep := store.Retention{Changes: d.config.HistoryChanges, Bytes: d.config.HistoryBytes - versions, VersionBytes: versions}
	if time.Since(d.upkeep.shown) < time.Second { // watchers have yet to read it, however large it is
		keep.Spared = d.upkeep.latest
	}
	return keep
}

// keepUp does a step of what cannot wait for the timer, and reports whether there is more of it.
func (d *Directory) keepUp() (more bool) {
	if d.upkeep.failed || d.store.Err() != nil {
		return false
	}
	return d.store.HasBacklog() || d.tend(d.store.TrimIsDue(d.retention()))
}

// trim returns how long to wait before the next.
func (d *Directory) trim() time.Duration {
	if d.tend(true) {
		return 0
	}
	d.store.DropPages()
	return trimInterval
}

func (d *Directory) tend(trims bool) (more bool) {
	if trims || d.store.IndexIsDue() {
		d.member.applyCommitted()
		if d.store.Err() != nil {
			return false
		}
	}
	var err error
	if trims {
		keep := d.retention()
		keep.OldestCSN = csn.At(time.Now().Add(-d.config.HistoryAge))
		more, err = d.store.Trim(keep)
	}
	if d.store.IndexIsDue() {
		err = errors.Join(err, d.store.Index())
		d.store.DropPages()
	}
	if d.upkeep.failed = err != nil; d.upkeep.failed {
		d.config.Logger.Error("cannot trim or index the history", "error", err)
		return false
	}
	return more || d.store.IndexIsDue()
}
