package db

import (
	"runtime"
	"sync/atomic"
	"time"
)

// A commit costs a sync and copies of the tree's paths, however little it holds,
// so the writer waits a moment for further commands where it has reason to expect some.
const (
	// regroup is how long the clients of the last commit get to send their next writes.
	// After a slow commit they get its time, since a follower's clients are answered about that much later.
	regroup, maxRegroup = time.Millisecond, 4 * time.Millisecond
	// While queries are queueing, it waits for as long as more writes keep coming.
	lingerGap, maxLinger = 4 * time.Millisecond, 20 * time.Millisecond
	// lingerPause is how many commits do not linger after it was in vain, as for
	// a lone client that sends one write after another.
	lingerPause = 32
)

type gathering struct {
	// Readers set backlog. Only the writer uses the rest.
	backlog atomic.Bool
	pause   int
	// groupSize is how many commands were under way during the last commit.
	groupSize int
	took      time.Duration
}

// NoteBacklog tells the writer that readers are waiting for the CPU.
func (d *Directory) NoteBacklog() {
	if !d.gathering.backlog.Load() {
		d.gathering.backlog.Store(true)
	}
}

// commitGroup commits first with the commands that are worth waiting for.
func (d *Directory) commitGroup(first *command) {
	g, commands := &d.gathering, []*command{first}
	runtime.Gosched() // on one core, others have had no chance to queue yet
	if g.pause = max(0, g.pause-1); g.backlog.Swap(false) && g.pause == 0 {
		if commands = d.gather(commands, maxBatch, lingerGap, maxLinger); len(commands) == 1 {
			g.pause = lingerPause
		}
	} else {
		gap := min(max(regroup, g.took), maxRegroup)
		commands = d.gather(commands, min(g.groupSize, maxBatch), gap, 2*gap)
	}
	began := time.Now()
	commands = d.commitWaiting(commands...)
	g.groupSize, g.took = len(commands)+len(d.commands), time.Since(began)
	d.answer(commands)
}

// gather adds commands until there are enough, none has come for gap, or limit has passed.
func (d *Directory) gather(commands []*command, enough int, gap, limit time.Duration) []*command {
	if len(commands)+len(d.commands) >= enough {
		return commands
	}
	silence := time.NewTimer(gap)
	defer silence.Stop()
	for began := time.Now(); len(commands) < enough && time.Since(began) < limit; silence.Reset(gap) {
		select {
		case next := <-d.commands:
			commands = append(commands, next)
		case <-silence.C:
			return commands
		}
	}
	return commands
}
