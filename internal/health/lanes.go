package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/btree"
)

// laneID sorts checks by how their last probe went. Each lane has its own bound
// on probes in flight, so targets that hang hold up only each other.
type laneID int

const (
	untried laneID = iota
	prompt
	slow
	laneCount
)

const maxLaneWidth = 1024

// laneWidth leaves most descriptors to the clients.
func laneWidth(descriptors int) int { return max(1, min(descriptors/12, maxLaneWidth)) }

// MostProbes returns how many may be in flight, in a process with that many descriptors.
func MostProbes(descriptors int) int { return int(laneCount) * laneWidth(descriptors) }

type lane struct {
	waiting         *btree.BTreeG[*watch]
	inFlight, width int
}

func (l *lane) hasRoom() bool { return l.inFlight < l.width }

type lanes [laneCount]*lane

func newLanes(width int) (all lanes) {
	for i := range all {
		all[i] = &lane{width: width, waiting: btree.NewBTreeGOptions(isDueBefore, btree.Options{NoLocks: true})}
	}
	return all
}

func (l lanes) haveRoom() bool {
	return !slices.ContainsFunc(l[:], func(one *lane) bool { return !one.hasRoom() })
}

func isDueBefore(a, b *watch) bool {
	return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.id, b.id), cmp.Compare(a.index, b.index)) < 0
}

func (l lanes) enqueue(w *watch, due time.Time) {
	w.due = due
	l[w.lane].waiting.Set(w)
}
