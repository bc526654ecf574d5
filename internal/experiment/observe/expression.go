package observe

import (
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

// The two settings of an expression. Making one takes milliseconds, and it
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

func isFreeName(name string) bool {
	return identifier.MatchString(name) && !slices.Contains([]string{"object", "objects", "oldObject", "now"}, name)
}

type expression struct {
	program cel.Program
	// timed expressions read `now`, so they can change with no write.
	timed bool
}

func compile(source string, setting func() (*cel.Env, error), lists []string, boolean bool) (*expression, error) {
	env, err := setting()
	if err == nil && len(lists) > 0 {
		var variables []cel.EnvOption
		for _, name := range lists {
			variables = append(variables, cel.Variable(name, cel.ListType(cel.DynType)))
		}
		env, err = env.Extend(variables...)
	}
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("CEL does not compile: %s (at %d:%d of the expression)", first.Message, first.Location.Line(), first.Location.Column()+1)
	}
	if kind := ast.OutputType().Kind(); boolean && kind != types.BoolKind && kind != types.DynKind {
		return nil, fmt.Errorf("the CEL must be true or false, and this gives %s", ast.OutputType())
	}
	e := &expression{}
	for _, reference := range ast.NativeRep().ReferenceMap() {
		e.timed = e.timed || reference.Name == "now"
	}
	e.program, err = env.Program(ast)
	return e, err
}

func (e *expression) value(variables map[string]any) (ref.Val, error) {
	value, _, err := e.program.Eval(variables)
	if err != nil {
		return nil, fmt.Errorf("its CEL failed: %w", err)
	}
	return value, nil
}

func (e *expression) test(variables map[string]any) (bool, error) {
	value, err := e.value(variables)
	if err != nil {
		return false, err
	}
	is, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("its CEL gave %s, not true or false", value.Type().TypeName())
	}
	return bool(is), nil
}

// Filter is a step's field that holds CEL over `object`, `oldObject` and `now`.
type Filter struct{ program *expression }

// UnmarshalText compiles the expression.
func (f *Filter) UnmarshalText(source []byte) (err error) {
	f.program, err = compile(string(source), overObject, nil, true)
	return err
}

// Matches evaluates the filter. Either object may be nil, which CEL sees as null.
func (f *Filter) Matches(current, old object) (bool, error) {
	variables := map[string]any{"object": nil, "oldObject": nil, "now": time.Now()}
	if current != nil {
		variables["object"] = current
	}
	if old != nil {
		variables["oldObject"] = old
	}
	return f.program.test(variables)
}
