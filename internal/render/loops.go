package render

import (
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// The functions that markLoops calls, which are a memory's.
const beginTurn, endTurn = "_begin", "_end"

// loopMarker makes the body of a loop {{if _begin LOOP . VARIABLES}}BODY{{_end}}{{end}},
// if it reads the tree and its only effect is its text.
type loopMarker struct{ loops int }

func (m *loopMarker) mark(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		if b := branchOf(node); b != nil {
			m.mark(b.List)
			m.mark(b.ElseList)
		}
		if loop, isLoop := node.(*parse.RangeNode); isLoop {
			m.markLoop(loop)
		}
	}
}

func branchOf(node parse.Node) *parse.BranchNode {
	switch node := node.(type) {
	case *parse.IfNode:
		return &node.BranchNode
	case *parse.WithNode:
		return &node.BranchNode
	case *parse.RangeNode:
		return &node.BranchNode
	}
	return nil
}

func (m *loopMarker) markLoop(loop *parse.RangeNode) {
	var b body
	b.visitList(loop.List, own)
	if !b.reads || b.escapes {
		return
	}
	m.loops++
	at, name := loop.Pos, strconv.Itoa(m.loops)
	inputs := []parse.Node{&parse.StringNode{NodeType: parse.NodeString, Pos: at, Quoted: strconv.Quote(name), Text: name}, &parse.DotNode{NodeType: parse.NodeDot, Pos: at}}
	for _, variable := range b.free {
		inputs = append(inputs, &parse.VariableNode{NodeType: parse.NodeVariable, Pos: at, Ident: []string{variable}})
	}
	var end parse.Node = &parse.ActionNode{NodeType: parse.NodeAction, Pos: at, Pipe: callOf(at, endTurn)}
	for _, list := range b.continuing {
		list.Nodes = slices.Insert(list.Nodes, slices.IndexFunc(list.Nodes, isContinue), end)
	}
	loop.List.Nodes = append(loop.List.Nodes, end)
	test := &parse.IfNode{BranchNode: parse.BranchNode{NodeType: parse.NodeIf, Pos: at, Pipe: callOf(at, beginTurn, inputs...), List: loop.List}}
	loop.List = &parse.ListNode{NodeType: parse.NodeList, Pos: at, Nodes: []parse.Node{test}}
}

func isContinue(node parse.Node) bool { return node.Type() == parse.NodeContinue }

// callOf returns the pipeline of one function.
func callOf(at parse.Pos, function string, arguments ...parse.Node) *parse.PipeNode {
	call := &parse.CommandNode{NodeType: parse.NodeCommand, Pos: at, Args: append([]parse.Node{parse.NewIdentifier(function).SetPos(at)}, arguments...)}
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: at, Cmds: []*parse.CommandNode{call}}
}

// body is what is known of a loop's.
type body struct {
	// free are the variables that it takes from outside. declared are its own, where the visit stands.
	free, declared []string
	reads          bool
	// escapes is set if it may do more than write text: assign to a free variable, or end the loop.
	escapes bool
	// continuing are the lists with a {{continue}} of this loop.
	continuing []*parse.ListNode
}

// nesting says which loop a break or continue belongs to.
type nesting int

const (
	own nesting = iota
	inner
	// unclear is the else of an inner loop, where the two differ.
	unclear
)

func (b *body) visitList(list *parse.ListNode, n nesting) {
	if list == nil {
		return
	}
	outer := len(b.declared)
	if n == own && slices.ContainsFunc(list.Nodes, isContinue) {
		b.continuing = append(b.continuing, list)
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			b.visitPipeline(node.Pipe)
		case *parse.TemplateNode:
			b.reads = true
			b.visitPipeline(node.Pipe)
		case *parse.BreakNode:
			b.escapes = b.escapes || n != inner
		case *parse.ContinueNode:
			b.escapes = b.escapes || n == unclear
		case *parse.IfNode, *parse.WithNode:
			b.visitBranch(branchOf(node), n, n)
		case *parse.RangeNode:
			b.visitBranch(&node.BranchNode, inner, unclear)
		}
	}
	b.declared = b.declared[:outer]
}

func (b *body) visitBranch(branch *parse.BranchNode, within, otherwise nesting) {
	outer := len(b.declared)
	b.visitPipeline(branch.Pipe)
	b.visitList(branch.List, within)
	b.visitList(branch.ElseList, otherwise)
	b.declared = b.declared[:outer]
}

func (b *body) visitPipeline(pipeline *parse.PipeNode) {
	if pipeline == nil {
		return
	}
	for _, command := range pipeline.Cmds {
		for _, operand := range command.Args {
			b.visitOperand(operand)
		}
	}
	for _, variable := range pipeline.Decl {
		if pipeline.IsAssign {
			b.escapes = b.escapes || !slices.Contains(b.declared, variable.Ident[0])
		} else {
			b.declared = append(b.declared, variable.Ident[0])
		}
	}
}

func (b *body) visitOperand(operand parse.Node) {
	switch node := operand.(type) {
	case *parse.PipeNode:
		b.escapes = b.escapes || len(node.Decl) > 0 // an and or an or may pass over it
		b.visitPipeline(node)
	case *parse.ChainNode:
		b.visitOperand(node.Node)
	case *parse.VariableNode:
		if name := node.Ident[0]; !slices.Contains(b.declared, name) && !slices.Contains(b.free, name) {
			b.free = append(b.free, name)
		}
	case *parse.IdentifierNode:
		name := strings.TrimPrefix(node.Ident, optional(""))
		b.reads = b.reads || name != "index" && lookups{}.functions()[name] != nil
	}
}
