package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"example.com/muster/internal/testkit"
	"example.com/muster/internal/testkit/harness"
)

// consul sends a request as the admin. The status is 0 if there is no answer.
func (n *rigNode) consul(ctx context.Context, method, path, body string) (status int, answer string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, method, "http://"+n.http+"/v1/"+path, strings.NewReader(body))
	request.SetBasicAuth("admin", strings.TrimSpace(harness.ReadFile(n.tb, n.passwordFile)))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, ""
	}
	return response.StatusCode, string(text)
}

// createSession returns "" if it fails.
func (n *rigNode) createSession(ctx context.Context, definition string) string {
	var created struct{ ID string }
	_, answer := n.consul(ctx, http.MethodPut, "session/create", definition)
	_ = json.Unmarshal([]byte(answer), &created) // a refusal has no id
	return created.ID
}

// lockStep is a request about the one lock. A read has the session that it found.
type lockStep struct {
	verb, session string
	fate          fate
}

// lockModel has the session that holds the lock as its state.
var lockModel = porcupine.NondeterministicModel{
	Init: func() []any { return []any{""} },
	Step: func(state, input, _ any) []any {
		step, holder := input.(lockStep), state.(string)
		next, succeeds := "", holder == step.session
		switch {
		case step.verb == "acquire":
			next, succeeds = step.session, holder == ""
		case step.verb == "read":
			next = holder
		case step.verb == "destroy" && !succeeds:
			next, succeeds = holder, true
		}
		switch {
		case succeeds && step.fate == unknown:
			return []any{holder, next}
		case succeeds && step.fate == acknowledged:
			return []any{next}
		case !succeeds && step.fate != acknowledged:
			return []any{holder}
		}
		return nil
	},
}

func judgeLock(steps []porcupine.Operation) error {
	if verdict := porcupine.CheckOperationsTimeout(lockModel.ToModel(), steps, judgeTime()); verdict != porcupine.Ok {
		return fmt.Errorf("the verdict of Porcupine on the %d requests about the lock is: %s", len(steps), verdict)
	}
	return nil
}

func (l *faultLoad) noteLockSteps(steps ...porcupine.Operation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lockSteps = append(l.lockSteps, steps...)
}

func (l *faultLoad) sinceStart() int64 { return int64(time.Since(l.began)) }

// readLock asks a node, which may have been cut off, for a consistent answer.
func (l *faultLoad) readLock(n *rigNode) {
	sent, pairs := l.sinceStart(), []struct{ Session string }{{}}
	status, answer := n.consul(l.ctx, http.MethodGet, "kv/lock?consistent", "")
	if status == http.StatusNotFound || status == http.StatusOK && json.Unmarshal([]byte(answer), &pairs) == nil {
		l.noteLockSteps(porcupine.Operation{Input: lockStep{"read", pairs[0].Session, l.count("lock read", acknowledged)}, Call: sent, Return: l.sinceStart()})
	}
}

// contendForLock uses each session for one try, with each behaviour in turn. A request whose outcome
// is unknown has had any effect by the time that its session is known to be destroyed.
func (l *faultLoad) contendForLock(nodes []*rigNode) {
	for turn := 0; l.rest(50 * time.Millisecond); turn++ {
		session := nodes[0].createSession(l.ctx, fmt.Sprintf(`{"LockDelay":"0s","Behavior":%q}`, []string{"release", "delete"}[turn%2]))
		if session == "" {
			continue
		}
		var steps []porcupine.Operation
		for _, verb := range []string{"acquire", "release"}[:1+turn%3/2] {
			sent := l.sinceStart()
			_, answer := nodes[0].consul(l.ctx, http.MethodPut, "kv/lock?"+verb+"="+session, "")
			outcome, known := map[string]fate{"true": acknowledged, "false": refused}[answer]
			if !known {
				outcome = unknown
			}
			steps = append(steps, porcupine.Operation{Input: lockStep{verb, session, l.count("lock "+verb, outcome)}, Call: sent, Return: l.sinceStart()})
			l.rest(50 * time.Millisecond)
		}
		end := porcupine.Operation{Input: lockStep{"destroy", session, unknown}, Call: l.sinceStart(), Return: math.MaxInt64}
		for try := 0; end.Return == math.MaxInt64 && l.rest(10*time.Millisecond); try++ {
			if status, _ := nodes[try%len(nodes)].consul(l.ctx, http.MethodPut, "session/destroy/"+session, ""); status == http.StatusOK {
				end.Input, end.Return = lockStep{"destroy", session, acknowledged}, l.sinceStart()
			}
		}
		for i := range steps {
			if steps[i].Input.(lockStep).fate == unknown {
				steps[i].Return = end.Return
			}
		}
		l.noteLockSteps(append(steps, end)...)
	}
}

func TestTheJudgeOfTheLockFindsTwoHolders(t *testing.T) {
	steps := []porcupine.Operation{
		{Input: lockStep{"acquire", "a", acknowledged}, Call: 0, Return: 1},
		{Input: lockStep{"destroy", "a", acknowledged}, Call: 2, Return: 3},
		{Input: lockStep{"acquire", "b", acknowledged}, Call: 4, Return: 5},
	}
	testkit.Check(t, judgeLock(steps))
	testkit.WantError(t, judgeLock(slices.Delete(steps, 1, 2)), "Illegal")
}

func TestLocksAndTheirDelayOutliveTheLeader(t *testing.T) {
	t.Parallel()
	c, ctx := startRig(t, faultEntries(), "--election-timeout", "250ms"), t.Context()
	nodes := c.leaderFirst()
	answers := func(n *rigNode, method, path, want string) bool {
		_, answer := n.consul(ctx, method, path, "")
		return strings.Contains(answer, want)
	}
	const delay = 3 * time.Second
	holder, ended, next := nodes[1].createSession(ctx, `{"TTL":"10s"}`), nodes[1].createSession(ctx, `{"LockDelay":"3s","Behavior":"delete"}`), nodes[1].createSession(ctx, "")
	testkit.Equal(t, "both are locked", answers(nodes[1], http.MethodPut, "kv/held?acquire="+holder, "true") && answers(nodes[2], http.MethodPut, "kv/delayed?acquire="+ended, "true"), true)
	destroyed := time.Now()
	testkit.Equal(t, "destroyed", answers(nodes[1], http.MethodPut, "session/destroy/"+ended, "true"), true)
	nodes[0].Kill()
	testkit.WaitFor(t, "the delay to end", func() bool { return answers(nodes[2], http.MethodPut, "kv/delayed?acquire="+next, "true") })
	testkit.Equal(t, "the whole delay has passed", time.Since(destroyed) >= delay, true)
	testkit.Equal(t, "the other lock is still held", answers(nodes[2], http.MethodPut, "kv/held?acquire="+next, "false"), true)
	testkit.Equal(t, "its session is renewed", answers(nodes[1], http.MethodPut, "session/renew/"+holder, holder), true)

	nodes[1].Kill()
	testkit.WaitFor(t, "a refusal without a quorum", func() bool { return answers(nodes[2], http.MethodGet, "kv/held", "No cluster leader") })
	testkit.Equal(t, "a stale read is answered", answers(nodes[2], http.MethodGet, "kv/held?stale", holder), true)
}
