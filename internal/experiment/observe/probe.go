package observe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
	"github.com/relapse/relapse/reports"
)

// UnmetError says that a wait ran out of time.
type UnmetError struct {
	After time.Duration
	Saw   string
	// Blind says that the condition was not seen to be false either.
	Blind bool
}

func (e *UnmetError) Error() string {
	return fmt.Sprintf("not true after %s; saw %s", e.After.Round(100*time.Millisecond), e.Saw)
}

// Wait returns once the condition is true, or an UnmetError.
func (c *Condition) Wait(ctx context.Context, arm *step.Arm) error {
	if err := c.Validate(); err != nil {
		return err
	}
	return (&Claim{Eventually: c}).decide(ctx, arm)
}

func (c *Claim) decide(ctx context.Context, arm *step.Arm) error {
	started := time.Now()
	o, err := observe(ctx, &Observer{arm: arm, silent: true}, []Check{{Claim: *c}}, nil)
	if err != nil {
		return err
	}
	defer o.Close()
	o.Begin(false)
	if err := o.StepsEnded(ctx); err != nil {
		return err
	}
	if err := o.AwaitHold(ctx, func(time.Duration) bool { return true }); err != nil {
		return err
	}
	if outcome := o.Outcomes(true)[0]; outcome.State != reports.StateHeld {
		return &UnmetError{time.Since(started), outcome.Saw, outcome.State == reports.StateBlind}
	}
	return nil
}

// Probe is a check inside a step. It is written as the fields of an eventually
// check, or as a whole check, whose name may be left out.
type Probe struct {
	claim Claim
}

// UnmarshalNode accepts both forms.
func (p *Probe) UnmarshalNode(d yamlfile.Decoder, n yamlfile.Node) error {
	n = n.Without("name")
	if _, short := n.Get("of"); short {
		return d.Decode(n, &p.claim.Eventually)
	}
	return d.Decode(n, &p.claim)
}

// Holds says whether the check holds as things stand, with no time to come true.
// One over a kind that is not served yet does not.
func (p *Probe) Holds(ctx context.Context, arm *step.Arm) (bool, error) {
	claim := p.claim
	if claim.Eventually != nil {
		claim.Eventually = new(*claim.Eventually)
		claim.Eventually.Within = "0s"
	}
	if claim.Settles != nil {
		claim.Settles = new(*claim.Settles)
		claim.Settles.Within = "0s"
	}
	err := claim.decide(ctx, arm)
	if _, unmet := errors.AsType[*UnmetError](err); unmet || meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, err
}

// Wait returns once the check holds, or an UnmetError. patience stands in for a
// within that was left out, and bounds the repeating of a dry run.
func (p *Probe) Wait(ctx context.Context, arm *step.Arm, patience world.Duration) error {
	claim := p.claim
	if claim.Eventually != nil {
		claim.Eventually = new(*claim.Eventually)
		claim.Eventually.Within = claim.Eventually.Within.Or(patience)
	}
	deadline := time.Now().Add(arm.Duration(patience))
	for {
		err := claim.decide(ctx, arm)
		if err == nil || !claim.DryRuns() || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(4 * tick):
		}
	}
}
