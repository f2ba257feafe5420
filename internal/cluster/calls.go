package cluster

import (
	"errors"
	"net/rpc"

	"example.com/muster/internal/db/consensus"
)

// Call is what one node asks of another. Nodes of different versions exchange
// these, so fields are only ever added. One that asks for nothing gets a Report.
type Call struct {
	// Cluster is the caller's, which must be the callee's for Write, Change and Successor.
	Cluster string
	// Write is for the leader's directory.
	Write  *consensus.Request
	Change *Change
	// Applicant is a node without data that asks the leader to be let in.
	Applicant *Report
	// Successor names the node that is to lead.
	Successor string
}

// Answer is the callee's side of a Call.
type Answer struct {
	// NotLeader says that nothing was done.
	NotLeader bool
	Refusal   string
	// InDoubt says that a refused Change may yet take effect.
	InDoubt bool
	Write   consensus.Reply
	Report  Report
	// Password is the admin's, for an applicant.
	Password string
}

// Service is the receiver that net/rpc needs.
type Service struct{ node *Node }

// Call answers one.
func (s Service) Call(call Call, answer *Answer) error {
	*answer = s.node.answer(call)
	return nil
}

func (n *Node) callServer() *rpc.Server {
	server := rpc.NewServer()
	_ = server.Register(Service{n}) // it judges only the method's form
	return server
}

func (n *Node) answer(call Call) (answer Answer) {
	var err error
	switch {
	case call.Applicant != nil:
		answer.Password, err = n.admit(*call.Applicant)
		answer.Report = n.report()
	case call.Write == nil && call.Change == nil && call.Successor == "":
		answer.Report = n.report()
	case call.Cluster != *n.id.Load():
		err = consensus.ErrNotLeader
	case call.Change != nil:
		err = n.change(*call.Change)
	case call.Successor != "":
		err = n.yieldTo(call.Successor)
	default:
		answer.Write, err = n.member.Serve(n.ctx, call.Write)
		if e := n.engine.Load(); e != nil { // the caller's client waits until the caller has applied it
			e.transport.announce(commitMark{answer.Write.Applied, e.CurrentTerm()})
		}
	}
	answer.NotLeader = errors.Is(err, consensus.ErrNotLeader)
	if err != nil {
		answer.Refusal, answer.InDoubt = err.Error(), errors.Is(err, consensus.ErrInDoubt)
	}
	return answer
}
