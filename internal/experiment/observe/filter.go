package observe

import (
	"context"
	"time"

	"github.com/relapse/relapse/internal/experiment/judge"
)

// Filter is a step's field that holds CEL over `object`, `oldObject` and `now`.
type Filter struct{ program *judge.Expression }

// UnmarshalText compiles the expression.
func (f *Filter) UnmarshalText(source []byte) (err error) {
	f.program, err = judge.CEL{Text: string(source)}.Compile()
	return err
}

// Matches evaluates the filter. Either object may be nil, which CEL sees as null.
func (f *Filter) Matches(ctx context.Context, current, old judge.Object) (bool, error) {
	return f.program.Matches(ctx, current, old, time.Now())
}
