package observe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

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
func (c *Condition) Wait(ctx context.Context, scope world.Scope) (Outcome, error) {
	if err := c.Validate(); err != nil {
		return Outcome{}, err
	}
	return (&Claim{Eventually: c}).decide(ctx, scope)
}

func (c *Claim) decide(ctx context.Context, scope world.Scope) (Outcome, error) {
	started := time.Now()
	o, err := Start(ctx, scope, Options{Expect: []Check{{Claim: *c}}, Canary: true})
	if err != nil {
		return Outcome{}, err
	}
	defer o.Close()
	if _, err = o.Begin(ctx, func(Check, bool) bool { return false }); err == nil {
		err = o.StepsEnded(ctx)
	}
	if err == nil {
		err = o.AwaitHold(ctx, Hold{})
	}
	if err != nil {
		return Outcome{}, err
	}
	outcome := o.Outcomes(true)[0]
	if outcome.State != reports.StateHeld {
		return outcome, &UnmetError{time.Since(started), outcome.Saw, outcome.State == reports.StateBlind}
	}
	return outcome, nil
}

// IsFalse says whether an always check is false as things stand. One over a kind
// that is not served yet is not.
func (a *Always) IsFalse(ctx context.Context, scope world.Scope) (bool, error) {
	now := Condition{Predicate: a.Predicate, Within: "0s"}
	_, err := now.Wait(ctx, scope)
	if unmet, ok := errors.AsType[*UnmetError](err); ok || meta.IsNoMatchError(err) {
		return ok && !unmet.Blind, nil
	}
	return false, err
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

// Selections lists what the check reads.
func (p *Probe) Selections() []Selection { return p.claim.Selections() }

// Holds says whether the check holds as things stand, with no time to come true.
// One over a kind that is not served yet does not.
func (p *Probe) Holds(ctx context.Context, scope world.Scope) (bool, error) {
	claim := p.claim
	if claim.Eventually != nil {
		claim.Eventually = new(*claim.Eventually)
		claim.Eventually.Within = "0s"
	}
	if claim.Settles != nil {
		claim.Settles = new(*claim.Settles)
		claim.Settles.Within = "0s"
	}
	_, err := claim.decide(ctx, scope)
	if _, unmet := errors.AsType[*UnmetError](err); unmet || meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, err
}

// Wait returns once the check holds, or an UnmetError. timeout stands in for a
// within that was left out, and bounds the repeating of a dry run.
func (p *Probe) Wait(ctx context.Context, scope world.Scope, timeout world.Duration) error {
	claim := p.claim
	if claim.Eventually != nil {
		claim.Eventually = new(*claim.Eventually)
		claim.Eventually.Within = claim.Eventually.Within.Or(timeout)
	}
	deadline := time.Now().Add(scope.Timing.Of(timeout))
	for {
		_, err := claim.decide(ctx, scope)
		if err == nil || !claim.DryRuns() || time.Now().After(deadline) {
			return err
		}
		if !sleep(ctx, 4*tick) {
			return context.Cause(ctx)
		}
	}
}
