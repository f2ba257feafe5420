package cli

import (
	"context"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"example.com/muster"
	"example.com/muster/internal/db/memory"
)

// Nearly all of the heap is the tree, which lasts. So Go's rule of letting the
// heap double between collections wastes memory while the server mostly reads,
// and time while the tree is being built.
const (
	startingPercent = 300
	// These bound the headroom, by which the heap may grow between collections.
	leastHeadroom, leastPercent = 8 << 20, 10
	mostHeadroom                = 32 << 20
	// copyingPercent is the most while the data comes from another server, so that it needs little more room than serving it.
	copyingPercent = 15
)

// pace gives a headroom of what is allocated in so many seconds, up to a percentage of the heap or mostHeadroom.
type pace struct{ seconds, mostPercent uint64 }

// In a cluster any node's collection can hold up the writes of all, so a member takes more memory for fewer.
var singlePace, memberPace = pace{2, 28}, pace{6, 100}

// pacer sets the collector's pace, unless GOGC does.
type pacer struct {
	off bool
	pace
	// limit is the server's memory, and bounded what the collector was last told.
	limit   uint64
	bounded int64
}

// boundHeap keeps a client that holds many entries, such as the renderer, from doubling its heap past the memory
// that there is. The last third is for the holes between its large buffers, which RLIMIT_DATA counts.
func boundHeap() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory.Available() / 3 * 2)
	}
}

// startPacer takes --max-memory, which may be nil.
func startPacer(limit *muster.Size, isMember bool) pacer {
	if limit == nil {
		limit = new(muster.Size(memory.Available()))
	}
	p := pacer{off: os.Getenv("GOGC") != "", limit: uint64(*limit), pace: singlePace}
	if isMember {
		p.pace = memberPace
	}
	p.bound(0)
	if !p.off {
		debug.SetGCPercent(startingPercent)
	}
	return p
}

// bound has the collector work harder near the limit, unless GOMEMLIMIT does. With
// more data than the limit, as --max-memory may be set, it would work all the time in vain.
func (p *pacer) bound(live uint64) {
	wanted := int64(p.limit / 100 * memory.CollectorShare)
	if live+2*leastHeadroom > p.limit {
		wanted = math.MaxInt64
	}
	if os.Getenv("GOMEMLIMIT") == "" && p.bounded != wanted {
		p.bounded = wanted
		debug.SetMemoryLimit(wanted) // which stops the world
	}
}

// settle keeps the pace in step with the load until ctx ends.
func (p *pacer) settle(ctx context.Context, isCopying func() bool) {
	if p.off {
		return
	}
	debug.FreeOSMemory()
	const ticksPerSecond = 4
	var (
		now               = readHeap()
		latest, rate      uint64
		percent, overheld uint64
	)
	for ticks := time.Tick(time.Second / ticksPerSecond); ctx.Err() == nil; <-ticks {
		before, previous := now, latest
		now = readHeap()
		p.bound(now.live)

		// The rate falls slowly, so that a pause in the load brings no collection. One spike, as of a password's hash, does not raise it.
		latest = (now.allocated - before.allocated) * ticksPerSecond
		rate = max(rate*7/8, min(previous, latest))
		wanted := p.percentFor(now.live, now.stacks, rate)
		if isCopying() {
			wanted = max(copyingPercent, p.percentFor(now.live, now.stacks, 0))
		}
		if wanted > percent*9/8 || wanted < percent*7/8 {
			percent = wanted
			debug.SetGCPercent(int(percent)) // which stops the world
		}

		// Go keeps for minutes what a burst has needed. Giving that back takes a collection, so it waits until the load is light.
		isLight := percent <= 2*p.percentFor(now.live, now.stacks, 0)
		if overheld++; !isLight || now.held < now.goal+now.goal/16 {
			overheld = 0
		}
		if overheld == 2*ticksPerSecond {
			debug.FreeOSMemory()
		}
	}
}

// heap is in bytes. held is its objects, dead ones too, and the empty pages that have not been given back.
type heap struct{ live, stacks, allocated, goal, held uint64 }

func readHeap() heap {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/goal:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	at := func(i int) uint64 { return samples[i].Value.Uint64() }
	return heap{at(0), at(1), at(2), at(3), at(4) + at(5)}
}

// percentFor takes the live heap, and the bytes that are allocated each second. Go counts the percentage of the stacks too.
func (p pace) percentFor(live, stacks, rate uint64) uint64 {
	least, most := max(leastHeadroom, live*leastPercent/100), max(mostHeadroom, live*p.mostPercent/100)
	return 100 * min(max(rate*p.seconds, least), most) / max(live+stacks, 4<<20)
}
