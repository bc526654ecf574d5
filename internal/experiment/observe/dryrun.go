package observe

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/relapse/relapse/internal/experiment/manifest"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
	"github.com/relapse/relapse/reports"
)

// Admits holds if a dry run of every object is admitted after the last step.
// Where an object exists, the dry run is an update.
type Admits struct {
	manifest.Source
}

// Denies holds if a dry run of every object is denied after the last step.
type Denies struct {
	manifest.Source
	// Message is a regular expression that the denial must match. Without it,
	// the denial must come from a policy or a webhook.
	Message string `json:"message,omitempty"`

	pattern *regexp.Regexp
}

// Validate compiles the pattern.
func (d *Denies) Validate() (err error) {
	d.pattern, err = regexp.Compile(d.Message)
	return yamlfile.InField("message", err)
}

// answer is what one dry run shows.
type answer struct {
	state        reports.State
	what, detail string
}

// dryRun tries each object in turn, up to the first that does not hold.
func (c *Claim) dryRun(ctx context.Context, scope world.Scope) (answers []answer, err error) {
	var source *manifest.Source
	if c.Admits != nil {
		source = &c.Admits.Source
	} else {
		source = &c.Denies.Source
	}
	for _, object := range source.Objects() {
		client, err := manifest.Client(ctx, scope, object)
		if err == nil {
			_, err = manifest.Write(ctx, scope, client, object, true)
		} else if !meta.IsNoMatchError(err) {
			return nil, err
		}
		a, err := c.weigh(manifest.Name(object), err)
		if answers = append(answers, a); err != nil || a.state != reports.StateHeld {
			return answers, err
		}
	}
	return answers, nil
}

// weigh judges the reply to one dry run.
func (c *Claim) weigh(name string, reply error) (answer, error) {
	status, _ := errors.AsType[*apierrors.StatusError](reply)
	// A lack of rights says nothing about admission.
	rejected := kube.Blocked(reply) || apierrors.IsInvalid(reply) ||
		apierrors.IsForbidden(reply) && !strings.Contains(reply.Error(), " cannot ")
	switch {
	case reply == nil && c.Admits != nil:
		return answer{state: reports.StateHeld}, nil
	case reply == nil:
		return answer{state: reports.StateBroken, what: name + " admitted"}, nil
	case !rejected && (meta.IsNoMatchError(reply) || apierrors.IsNotFound(reply)):
		return answer{state: reports.StateBlind, what: reply.Error()}, nil
	case !rejected || status == nil:
		return answer{}, fmt.Errorf("dry run of %w", reply)
	case c.Admits != nil:
		return answer{reports.StateBroken, name + " denied", status.Error()}, nil
	}
	return c.Denies.weigh(name, status), nil
}

func (d *Denies) weigh(name string, status *apierrors.StatusError) answer {
	refusal := kube.RefusalOf(status)
	matches := func(text string) bool { return d.pattern.MatchString(text) || strings.Contains(text, d.Message) }
	switch {
	// A message that would fit a working guard of the same name does not ask for a broken one.
	case refusal.GuardFailed() && (!matches(status.Error()) || matches(kube.AsDenial(status.Error()))):
		return answer{state: reports.StateBlind, what: fmt.Sprintf("%s was refused, but that is no denial, since %s: %v", name, refusal, status)}
	case d.Message == "" && refusal == kube.NotRefused:
		return answer{state: reports.StateBlind, what: fmt.Sprintf("%s was turned down, but by no policy or webhook: %v", name, status)}
	case matches(status.Error()):
		return answer{state: reports.StateHeld}
	}
	return answer{reports.StateBroken, name + " denied with another message", status.Error()}
}
