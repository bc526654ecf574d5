package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/reports"
)

// Planned is a change that a job would make.
type Planned struct {
	Phase, Step string
	step.Change
}

// Plan lists the changes of a job's guarded arm, which include the control's.
// It only reads.
func (e *Engine) Plan(ctx context.Context, job Job) ([]Planned, error) {
	if why := e.Skips(job); why != "" {
		return nil, SkipError(why)
	}
	a := e.newArm(job, reports.Guarded)
	a.events = discardingEventLog()
	if err := a.open(ctx, func(error) {}, true); err != nil {
		return nil, err
	}
	planned, err := a.plan(ctx)
	return planned, errors.Join(err, a.world.Close(context.WithoutCancel(ctx), false))
}

func (a *arm) plan(ctx context.Context) (planned []Planned, err error) {
	if planned, err = a.planComponents(ctx); err != nil {
		return nil, err
	}
	s := a.script
	for _, phase := range []struct {
		name  string
		steps []scenario.Step
	}{{"setup", s.Setup}, {"guard", s.Guard}, {"fault", s.Fault}, {"remedy", s.Remedy}, {"exercise", s.Exercise}} {
		for _, entry := range phase.steps {
			action, err := entry.Build()
			if err != nil {
				return nil, err
			}
			changes, err := plan(ctx, a.handle, entry.Kind, action)
			if err != nil {
				return nil, fmt.Errorf("plan %s: %w", entry.Kind, err)
			}
			for _, change := range changes {
				change.Text = a.engine.Secrets.String(change.Text)
				planned = append(planned, Planned{phase.name, entry.Kind, change})
			}
		}
	}
	return planned, nil
}
