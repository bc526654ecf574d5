package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// Scene is a world left open.
type Scene struct {
	// Env reaches the world, as NAME=value.
	Env        []string
	Checks     []reports.Check
	Components []reports.Component
	// PausePolicy names the policy that stops a runaway, if there is one.
	PausePolicy string
}

// ErrNoDamage says that a control arm did not show its incident.
var ErrNoDamage = errors.New("the incident did not show")

// Explore plays one arm, calls ready with its world, and keeps that until ctx ends.
func (e *Engine) Explore(ctx context.Context, job Job, armName string, ready func(Scene) error) error {
	if why := e.Skips(job); why != "" {
		return fmt.Errorf("%w: %s %s", world.ErrUsage, job.Scenario.Name, why)
	}
	if own := job.Scenario.Control.Kubernetes; armName == reports.Control && e.Target.Traits().UserOwned && !own.IsEmpty() {
		return fmt.Errorf("%w: the control arm of %s needs a Kubernetes of its own, which this target cannot provide; use --arm guarded", world.ErrUsage, job.Scenario.Name)
	}
	a := e.newArm(job, armName)
	a.stay = func(ctx context.Context) error {
		if why := a.doubt(armName, reports.StateBroken); why != "" && !a.guarded() {
			return fmt.Errorf("%w: %s", ErrNoDamage, why)
		}
		if err := a.pauseRunaway(ctx); err != nil {
			return fmt.Errorf("pause the runaway: %w", err)
		}
		w := a.world
		scene := Scene{Env: a.handle.Env(), Checks: e.RedactResult(reports.Result{Arms: []reports.Arm{a.record}}).Arms[0].Checks, Components: w.Components}
		if len(a.runaways) > 0 {
			scene.PausePolicy = a.pausePolicyName()
		}
		a.enter("open")
		if err := ready(scene); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	}
	a.run(ctx)
	return e.Redacted(errors.Join(a.err, e.RedactFiles(reports.Result{Arms: []reports.Arm{a.record}})))
}
