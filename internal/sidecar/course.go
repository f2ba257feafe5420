package sidecar

import (
	"strings"
	"time"
)

// advicePoll is how often advisory requirements are looked at while they are awaited.
const advicePoll = 500 * time.Millisecond

type action int

const (
	carryOn action = iota
	start
	// stop is followed by start as soon as the requirements allow.
	stop
)

// decision is what to do after a sighting.
type decision struct {
	action action
	// why is for the user; it may be empty.
	why string
	// lookAgain, if above 0, is when another sighting is needed.
	lookAgain time.Duration
}

// course decides when the command runs. It has no clock but the sightings, so
// it never stops the command on what the server has not just confirmed.
type course struct {
	grace time.Duration
	// stagger draws the delay of a restart.
	stagger func() time.Duration

	previous         sighting
	running, everRan bool
	// run is that of the running command, or of the next; baseline is the rises at its start.
	run, baseline int
	// waited is the time spent on advice before the first start, and on unmet requirements after it.
	waited    time.Duration
	restartAt time.Time
	// aloneSince is the first sighting without Muster.
	aloneSince time.Time
}

func (c *course) observe(now sighting) decision {
	before := c.previous
	c.previous = now
	var elapsed time.Duration
	if before.held && before.stretch == now.stretch {
		elapsed = now.at.Sub(before.at)
	}
	switch {
	case now.lockedOut && c.running:
		return c.stop("stopping the command: another instance has taken its place")
	case !now.held && !now.lockedOut && !c.everRan:
		return c.whileAway(now)
	case !now.held || now.run != c.run:
		return decision{}
	case c.running:
		return c.whileRunning(before, now, elapsed)
	}
	return c.whileStopped(before, now, elapsed)
}

// whileAway decides on the first start without Muster.
func (c *course) whileAway(now sighting) decision {
	if !now.alone {
		if now.terms.startsAlone() {
			return decision{}
		}
		return decision{why: "the command waits for Muster: " + now.terms.obstacle()}
	}
	if c.aloneSince.IsZero() {
		c.aloneSince = now.at
	}
	if now.terms == advised && c.waited+now.at.Sub(c.aloneSince) < c.grace {
		return decision{why: "the command waits for Muster, for --grace at most: the service has advisory requirements"}
	}
	return c.start(now, "starting the command without Muster, as the service was last seen to allow that")
}

func (c *course) whileStopped(before, now sighting, elapsed time.Duration) decision {
	if len(now.unmet) > 0 {
		return decision{why: "waiting for " + strings.Join(now.unmet, ", ")}
	}
	if now.providers == nil {
		return decision{}
	}
	why := "starting the command"
	if advice := strings.Join(now.providers.unmetAdvice, ", "); advice != "" && !c.everRan {
		if before.providers != nil {
			c.waited += elapsed
		}
		if c.waited < c.grace {
			return decision{why: "waiting for " + advice, lookAgain: min(advicePoll, c.grace-c.waited)}
		}
		why += " without " + advice
	}
	return c.start(now, why)
}

func (c *course) start(now sighting, why string) decision {
	c.running, c.everRan, c.baseline, c.waited, c.restartAt = true, true, now.rises, 0, time.Time{}
	return decision{action: start, why: why}
}

func (c *course) whileRunning(before, now sighting, elapsed time.Duration) decision {
	if len(now.unmet) > 0 {
		if len(before.unmet) > 0 && before.rises == now.rises {
			c.waited += elapsed
		} else {
			c.waited = 0
		}
		c.restartAt = time.Time{} // or all dependents would be due at once when it is met
		unmet := strings.Join(now.unmet, ", ")
		if c.waited >= c.grace {
			return c.stop("stopping the command: it requires " + unmet)
		}
		return decision{why: "not serving: it requires " + unmet, lookAgain: c.grace - c.waited}
	}
	if now.rises == c.baseline {
		return decision{}
	}
	if c.restartAt.IsZero() || !before.held || before.stretch != now.stretch { // an outage would line them up too
		c.restartAt = now.at.Add(c.stagger())
	}
	if now.at.Before(c.restartAt) {
		return decision{lookAgain: c.restartAt.Sub(now.at)}
	}
	return c.stop("restarting the command: what it requires has changed")
}

func (c *course) stop(why string) decision {
	c.running = false
	c.run++
	return decision{action: stop, why: why}
}
