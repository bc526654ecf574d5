package judge

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
)

// The two environments of an expression. Making one takes milliseconds, and it
// never changes.
var (
	overObject  = environment(cel.Variable("object", cel.DynType), cel.Variable("oldObject", cel.DynType))
	overObjects = environment(cel.Variable("objects", cel.ListType(cel.DynType)))
)

func environment(variables ...cel.EnvOption) func() (*cel.Env, error) {
	return sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(append(variables, cel.Variable("now", cel.TimestampType),
			cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true),
			ext.Strings(), ext.Lists(), ext.Sets(), ext.Math(), ext.Bindings(), ext.Encoders(), ext.TwoVarComprehensions())...)
	})
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// IsFreeName says whether a selection can go by that name in CEL.
func IsFreeName(name string) bool {
	return identifier.MatchString(name) && !slices.Contains([]string{"object", "objects", "oldObject", "now"}, name)
}

// CEL is an expression as it is written.
type CEL struct {
	Text string `json:"text"`
	// All gives it `objects` in place of `object` and `oldObject`.
	All bool `json:"all,omitempty"`
	// With names further lists.
	With []string `json:"with,omitempty"`
	// AnyValue lets it give something other than true or false.
	AnyValue bool `json:"anyValue,omitempty"`
}

// Expression is compiled CEL.
type Expression struct {
	CEL
	program cel.Program
	// timed expressions read `now`, so they can change with no write.
	timed bool
	reads *reads
}

// UnmarshalJSON compiles the expression of a saved history.
func (e *Expression) UnmarshalJSON(data []byte) error {
	var source CEL
	if err := json.Unmarshal(data, &source); err != nil {
		return err
	}
	compiled, err := source.Compile()
	if err == nil {
		*e = *compiled
	}
	return err
}

func (c CEL) environment() (*cel.Env, error) {
	base := overObject
	if c.All {
		base = overObjects
	}
	env, err := base()
	if err != nil || len(c.With) == 0 {
		return env, err
	}
	var variables []cel.EnvOption
	for _, name := range c.With {
		variables = append(variables, cel.Variable(name, cel.ListType(cel.DynType)))
	}
	return env.Extend(variables...)
}

// Compile checks the expression and prepares it.
func (c CEL) Compile() (*Expression, error) {
	env, err := c.environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Parse(c.Text)
	if issues.Err() == nil {
		if err := checkTypeSize(ast.NativeRep().Expr()); err != nil {
			return nil, err
		}
		ast, issues = env.Check(ast)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("CEL does not compile: %s (at %d:%d of the expression)", first.Message, first.Location.Line(), first.Location.Column()+1)
	}
	if kind := ast.OutputType().Kind(); !c.AnyValue && kind != types.BoolKind && kind != types.DynKind {
		return nil, fmt.Errorf("the CEL must be true or false, and this gives %s", ast.OutputType())
	}
	e := &Expression{CEL: c, reads: findReads(ast.NativeRep().Expr(), append([]string{"object", "oldObject", "objects"}, c.With...))}
	for _, reference := range ast.NativeRep().ReferenceMap() {
		e.timed = e.timed || reference.Name == "now"
	}
	e.program, err = env.Program(ast, cel.CustomDecoratorV2(meterCalls))
	return e, err
}

// Matches evaluates an expression over `object` and `oldObject`. Either may be
// nil, which CEL sees as null.
func (e *Expression) Matches(ctx context.Context, current, old Object, now time.Time) (bool, error) {
	variables := map[string]any{"now": now}
	bindChange(variables, Change{old, current})
	return e.test(newBudget(ctx), variables)
}

func bindChange(variables map[string]any, c Change) {
	variables["object"], variables["oldObject"] = nil, nil
	if c.After != nil {
		variables["object"] = c.After
	}
	if c.Before != nil {
		variables["oldObject"] = c.Before
	}
}

func (e *Expression) valueOf(budget *budget, o Object, now time.Time) (ref.Val, error) {
	return e.value(budget, map[string]any{"object": o, "oldObject": nil, "now": now})
}

func (e *Expression) value(budget *budget, variables map[string]any) (ref.Val, error) {
	variables[budgetVariable] = budget
	clear(budget.ready)
	value, _, err := e.program.Eval(variables)
	if budget.spent > maxCost {
		return nil, errTooCostly
	} else if err != nil {
		return nil, fmt.Errorf("its CEL failed: %w", err)
	}
	return value, nil
}

func (e *Expression) test(budget *budget, variables map[string]any) (bool, error) {
	value, err := e.value(budget, variables)
	if err != nil {
		return false, err
	}
	is, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("its CEL gave %s, not true or false", value.Type().TypeName())
	}
	return bool(is), nil
}

// rangesOver says whether the expression looks at the objects of a rule's i-th
// source, and does more than count them.
func (e *Expression) rangesOver(i int) bool {
	if i == 0 {
		return !e.All || e.reads.ranged["objects"]
	}
	return e.reads.ranged[e.With[i-1]]
}
