package judge

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
)

// path leads from a variable to a value: object, status, conditions, *, type.
type path []string

// everyItem stands in a path for each item of a list or a map.
const everyItem = "*"

func (p path) with(field string) path {
	if p == nil {
		return nil
	}
	return append(slices.Clip(p), field)
}

// read is a value that an expression uses.
type read struct {
	path path
	// counted says that only its size is used.
	counted bool
}

// reads is what an expression's syntax shows it to use.
type reads struct {
	values []read
	// ranged holds the variables whose items it looks at.
	ranged map[string]bool
	// literals is its strings, which often name the item of a list that it is after.
	literals map[string]bool
}

// scope holds the path that each variable stands for.
type scope map[string]path

func findReads(e ast.Expr, variables []string) *reads {
	r, s := &reads{ranged: map[string]bool{}, literals: map[string]bool{}}, scope{}
	for _, name := range variables {
		s[name] = path{name}
	}
	r.use(s, e)
	return r
}

// use notes that the whole value of each expression is used.
func (r *reads) use(s scope, expressions ...ast.Expr) {
	for _, e := range expressions {
		r.add(read{path: r.follow(s, e)})
	}
}

func (r *reads) add(new read) {
	if len(new.path) == 1 && !new.counted {
		r.ranged[new.path[0]] = true
	}
	known := slices.ContainsFunc(r.values, func(old read) bool { return old.counted == new.counted && slices.Equal(old.path, new.path) })
	if new.path != nil && !known {
		r.values = append(r.values, new)
	}
}

// follow returns the path that e stands for. Where it computes something, that
// is nil, and what it is computed from has been noted.
func (r *reads) follow(s scope, e ast.Expr) path {
	switch e.Kind() {
	case ast.LiteralKind:
		if text, ok := e.AsLiteral().Value().(string); ok {
			r.literals[text] = true
		}
	case ast.IdentKind:
		return s[e.AsIdent()]
	case ast.SelectKind:
		return r.follow(s, e.AsSelect().Operand()).with(e.AsSelect().FieldName())
	case ast.ListKind:
		r.use(s, e.AsList().Elements()...)
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			r.use(s, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case ast.CallKind:
		return r.call(s, e.AsCall())
	case ast.ComprehensionKind:
		return r.loop(s, e.AsComprehension())
	}
	return nil
}

func (r *reads) call(s scope, call ast.CallExpr) path {
	args := call.Args()
	if call.IsMemberFunction() {
		args = append([]ast.Expr{call.Target()}, args...)
	}
	switch call.FunctionName() {
	case operators.OptSelect, operators.Index, operators.OptIndex:
		if args[1].Kind() == ast.LiteralKind {
			if field, ok := args[1].AsLiteral().Value().(string); ok {
				return r.follow(s, args[0]).with(field)
			}
		}
		r.use(s, args[1])
		return r.follow(s, args[0]).with(everyItem)
	case "orValue", "value":
		r.use(s, args[1:]...)
		return r.follow(s, args[0])
	case "size":
		r.add(read{path: r.follow(s, args[0]), counted: true})
		return nil
	case operators.Equals, operators.NotEquals:
		if args[1].Kind() == ast.ListKind && args[1].AsList().Size() == 0 {
			r.add(read{path: r.follow(s, args[0]), counted: true})
			return nil
		}
	}
	r.use(s, args...)
	return nil
}

func (r *reads) loop(outer scope, loop ast.ComprehensionExpr) path {
	list, s := r.follow(outer, loop.IterRange()), maps.Clone(outer)
	if len(list) == 1 {
		r.ranged[list[0]] = true
	}
	// cel.bind is a loop over nothing, whose accumulator is the bound value.
	s[loop.AccuVar()], s[loop.IterVar()] = r.follow(outer, loop.AccuInit()), list.with(everyItem)
	if loop.HasIterVar2() {
		s[loop.IterVar()], s[loop.IterVar2()] = nil, list.with(everyItem)
	}
	if condition, ok := filterCondition(loop); ok {
		r.use(s, condition)
		return list
	}
	if step := loop.LoopStep(); step.Kind() != ast.IdentKind {
		r.use(s, step)
	}
	return r.follow(s, loop.Result())
}

// filterCondition recognises what the filter macro expands to:
// condition ? result + [item] : result.
func filterCondition(loop ast.ComprehensionExpr) (ast.Expr, bool) {
	step := loop.LoopStep().AsCall()
	if step.FunctionName() != operators.Conditional || step.Args()[1].AsCall().FunctionName() != operators.Add {
		return nil, false
	}
	added := step.Args()[1].AsCall().Args()[1].AsList().Elements()
	return step.Args()[0], len(added) == 1 && added[0].AsIdent() == loop.IterVar()
}
