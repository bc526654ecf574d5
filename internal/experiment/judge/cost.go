package judge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// maxCost bounds the evaluations that one write causes in one check. A call costs
// 1, and 1 more for every 8 bytes or list items that it returns. Comparing each of
// 1,000 nodes with each of 1,000 pods costs about 3 million.
//
// cel.CostLimit would do the same, but its bookkeeping takes time in proportion
// to the square of a list's length.
const maxCost = 50_000_000

var errTooCostly = errors.New("its CEL passed the cost limit of 50 million steps; narrow the selections, or nest fewer loops")

// budgetVariable carries the budget to each call. No CEL identifier can name it.
const budgetVariable = "#budget"

type budget struct {
	ctx   context.Context
	spent int
	// ready holds the results of calls that were evaluated ahead of their turn.
	ready map[int64]ref.Val
}

func newBudget(ctx context.Context) *budget { return &budget{ctx: ctx, ready: map[int64]ref.Val{}} }

// spend ends the evaluation, as cel-go itself does, by a panic that Eval recovers.
func (b *budget) spend(cost int) {
	const checkEvery = 1 << 12
	before := b.spent
	if b.spent += cost; b.spent > maxCost {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: errTooCostly.Error()})
	}
	if before/checkEvery != b.spent/checkEvery && b.ctx.Err() != nil {
		panic(interpreter.EvalCancelledError{Cause: interpreter.ContextCancelled, Message: "interrupted"})
	}
}

// meterCalls charges for every call. Every round of a loop makes at least one.
func meterCalls(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if call, ok := node.(interpreter.InterpretableCall); ok {
		return meteredCall{call}, nil
	}
	if literal, ok := node.(interpreter.InterpretableConstructor); ok {
		return meteredLiteral{literal}, nil
	}
	return node, nil
}

type meteredCall struct{ interpreter.InterpretableCall }

func (m meteredCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	b := budgetOf(frame)
	if result, ok := b.ready[m.ID()]; ok {
		delete(b.ready, m.ID())
		return result
	}
	if cost := costBeforehand[m.Function()]; cost != nil {
		b.spend(cost(m.arguments(frame, b)))
	}
	return b.charge(m.InterpretableCall.Exec(frame))
}

// arguments evaluates them, and keeps the results of calls for when they are asked for again.
func (m meteredCall) arguments(frame *interpreter.ExecutionFrame, b *budget) (values []ref.Val) {
	for _, arg := range m.Args() {
		values = append(values, arg.Exec(frame))
	}
	for i, arg := range m.Args() {
		// After an error the call may not ask for the rest, which would then go stale.
		if _, isCall := arg.(meteredCall); isCall && !slices.ContainsFunc(values, types.IsUnknownOrError) {
			b.ready[arg.ID()] = values[i]
		}
	}
	return values
}

// costBeforehand is for the functions of which one call can take far more than
// the size of its arguments.
var costBeforehand = map[string]func(args []ref.Val) int{
	"replace":         func(args []ref.Val) int { return occurrences(args[0], args[1]) * sizeOf(args[2]) / 8 },
	"join":            func(args []ref.Val) int { return joinedSize(args) / 8 },
	"distinct":        func(args []ref.Val) int { return sizeOf(args[0]) * sizeOf(args[0]) / 8 },
	"sets.contains":   pairs,
	"sets.equivalent": pairs,
	"sets.intersects": pairs,
}

func pairs(args []ref.Val) int { return sizeOf(args[0]) * sizeOf(args[1]) / 8 }

func occurrences(text, part ref.Val) int {
	whole, _ := text.(types.String)
	sought, _ := part.(types.String)
	return strings.Count(string(whole), string(sought))
}

func joinedSize(args []ref.Val) (size int) {
	if list, ok := args[0].(traits.Lister); ok {
		for items := list.Iterator(); items.HasNext() == types.True; {
			size += sizeOf(items.Next())
		}
	}
	if len(args) > 1 {
		size += sizeOf(args[0]) * sizeOf(args[1])
	}
	return size
}

func (m meteredCall) Eval(variables interpreter.Activation) ref.Val {
	return m.Exec(interpreter.AsFrame(variables))
}

type meteredLiteral struct {
	interpreter.InterpretableConstructor
}

func (m meteredLiteral) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return budgetOf(frame).charge(m.InterpretableConstructor.Exec(frame))
}

func (m meteredLiteral) Eval(variables interpreter.Activation) ref.Val {
	return m.Exec(interpreter.AsFrame(variables))
}

func budgetOf(frame *interpreter.ExecutionFrame) *budget {
	b, _ := frame.ResolveName(budgetVariable)
	return b.(*budget)
}

func (b *budget) charge(result ref.Val) ref.Val {
	b.spend(1 + sizeOf(result)/8)
	return result
}

func sizeOf(value ref.Val) int {
	switch v := value.(type) {
	case types.String:
		return len(v)
	case types.Bytes:
		return len(v)
	case traits.MutableLister:
		// A loop's result grows in place, one item a round.
	case traits.Lister:
		return int(v.Size().(types.Int))
	}
	return 0
}

// maxTypeSize bounds the time and memory of CEL's type checker, which a short
// chain such as x.map(a, {a: a}).map(b, {b: b}) doubles at each link.
const maxTypeSize = 1000

func checkTypeSize(e ast.Expr) error {
	var largest int
	if typeSize(e, map[string]int{}, &largest); largest > maxTypeSize {
		return fmt.Errorf("the CEL builds a value whose type has more than %d parts, which is the limit; nest fewer maps and lists", maxTypeSize)
	}
	return nil
}

// typeSize is an upper bound on the number of parts in the type of e.
func typeSize(e ast.Expr, variables map[string]int, largest *int) (size int) {
	of := func(parts ...ast.Expr) (most int) {
		for _, part := range parts {
			most = max(most, typeSize(part, variables, largest))
		}
		return most
	}
	switch e.Kind() {
	case ast.IdentKind:
		size = variables[e.AsIdent()]
	case ast.SelectKind:
		size = of(e.AsSelect().Operand())
	case ast.ListKind:
		size = 1 + of(e.AsList().Elements()...)
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			size = max(size, 1+of(entry.AsMapEntry().Key())+of(entry.AsMapEntry().Value()))
		}
	case ast.CallKind:
		if size = of(e.AsCall().Args()...); e.AsCall().IsMemberFunction() {
			size = max(size, of(e.AsCall().Target()))
		}
		if e.AsCall().FunctionName() == "cel.@mapInsert" {
			size *= 2 // transformMap makes a map of a key and a value
		}
	case ast.ComprehensionKind:
		loop, inner := e.AsComprehension(), maps.Clone(variables)
		item := of(loop.IterRange()) - 1
		inner[loop.IterVar()], inner[loop.IterVar2()], inner[loop.AccuVar()] = item, item, of(loop.AccuInit())
		inner[loop.AccuVar()] = typeSize(loop.LoopStep(), inner, largest)
		size = typeSize(loop.Result(), inner, largest)
	}
	size = min(max(size, 1), maxTypeSize+1)
	*largest = max(*largest, size)
	return size
}
