package cluster

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// registerModel is one entry's description under compare-and-set.
var registerModel = porcupine.Model{
	Init: func() any { return firstMark },
	Step: func(state, input, _ any) (bool, any) {
		w := input.(markedWrite)
		if w.fate == refused {
			return state != w.expected, state
		}
		return state == w.expected, w.mark
	},
}

func countMarks(history []markedChange) map[string]int {
	stored := map[string]int{}
	for _, change := range history {
		stored[change.mark]++
	}
	return stored
}

// judgeLinearizable lets the history decide the unknown writes: one that is stored must have
// succeeded at some time after it was sent, and any other must have had no effect. That is
// stricter than leaving the choice to Porcupine, whose search would double with each.
func judgeLinearizable(writes []markedWrite, history []markedChange) error {
	stored, byRegister := countMarks(history), map[string][]porcupine.Operation{}
	for _, w := range writes {
		operation := porcupine.Operation{Input: w, Call: int64(w.sent.Sub(writes[0].sent)), Return: int64(w.answered.Sub(writes[0].sent))}
		if w.expected == "" || w.fate == unchanged || w.fate == unknown && stored[w.mark] == 0 {
			continue
		} else if w.fate == unknown {
			operation.Return = math.MaxInt64
		}
		byRegister[w.dn] = append(byRegister[w.dn], operation)
	}
	for dn, operations := range byRegister {
		if verdict := porcupine.CheckOperationsTimeout(registerModel, operations, judgeTime()); verdict != porcupine.Ok {
			return fmt.Errorf("the verdict of Porcupine on the %d writes to %s is: %s", len(operations), dn, verdict)
		}
	}
	return nil
}

// judgeStored requires the history to hold an acknowledged write once, an unknown one once at most, and no other.
func judgeStored(writes []markedWrite, history []markedChange) (err error) {
	stored := countMarks(history)
	for _, w := range writes {
		if times := stored[w.mark]; times > 1 || w.fate != unknown && (times == 1) != (w.fate == acknowledged) {
			err = errors.Join(err, fmt.Errorf("the history has this write %d times: %+v", times, w))
		}
	}
	return err
}

// judgeClaims requires that no two overlap.
func judgeClaims(claims []claim) error {
	claims = slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return !c.from.Before(c.until) }) // acknowledged too late to be of use
	slices.SortFunc(claims, func(a, b claim) int { return a.from.Compare(b.from) })
	for i := 1; i < len(claims); i++ {
		if overlap := claims[i-1].until.Sub(claims[i].from); overlap > 0 {
			return fmt.Errorf("%s got the singleton at %s, while %s had it for another %s", claims[i].dn, claims[i].from, claims[i-1].dn, overlap)
		}
	}
	return nil
}

// judgeInstances requires that the singleton never had two, whether or not their clients knew.
func judgeInstances(history []markedChange) error {
	holder := ""
	for _, change := range history {
		switch {
		case !strings.HasSuffix(change.dn, ","+singletonService):
		case change.kind == "add" && holder == "":
			holder = change.dn
		case change.kind == "delete" && holder == change.dn:
			holder = ""
		default:
			return fmt.Errorf("%+v came while the singleton was %q", change, holder)
		}
	}
	return nil
}

// judgeSame names the first difference.
func judgeSame[T comparable](what string, got, want []T) error {
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	if got, want = got[same:], want[same:]; len(got)+len(want) > 0 {
		return fmt.Errorf("%s differs after %d items:\ngot  %+v\nwant %+v", what, same, got[:min(3, len(got))], want[:min(3, len(want))])
	}
	return nil
}

// judgeTime is how long Porcupine gets. Its work grows with the square of a history's length.
func judgeTime() time.Duration { return time.Minute + time.Duration(*faultCount)*time.Second }
