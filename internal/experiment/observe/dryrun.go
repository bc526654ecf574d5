package observe

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/relapse/relapse/internal/experiment/manifest"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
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

// dryRunJudge holds the answer of the API server, asked after the last step.
type dryRunJudge struct {
	answer      standing
	evaluations int
}

func (*dryRunJudge) begin(time.Time)                    {}
func (*dryRunJudge) observe(time.Time, *view, []change) {}
func (j *dryRunJudge) tally() (int, string, int)        { return j.evaluations, "", 0 }
func (j *dryRunJudge) standing(stepsEnded time.Time) standing {
	return j.answer.until(stepsEnded)
}

func (c *Claim) dryRun(ctx context.Context, arm *step.Arm) (dryRunJudge, error) {
	var source *manifest.Source
	if c.Admits != nil {
		source = &c.Admits.Source
	} else {
		source = &c.Denies.Source
	}
	j := dryRunJudge{answer: held()}
	for _, object := range source.Objects() {
		client, err := manifest.Client(ctx, arm, object)
		if err == nil {
			_, err = manifest.Write(ctx, arm, client, object, true)
		} else if !meta.IsNoMatchError(err) {
			return j, err
		}
		j.evaluations++
		if j.answer, err = c.weigh(manifest.Name(object), err); err != nil || j.answer.state != reports.StateHeld {
			return j, err
		}
	}
	return j, nil
}

// weigh judges the answer to one dry run.
func (c *Claim) weigh(name string, answer error) (standing, error) {
	status, _ := errors.AsType[*apierrors.StatusError](answer)
	// A lack of rights says nothing about admission.
	denied := kube.Blocked(answer) || apierrors.IsInvalid(answer) ||
		apierrors.IsForbidden(answer) && !strings.Contains(answer.Error(), " cannot ")
	switch {
	case answer == nil && c.Admits != nil:
		return held(), nil
	case answer == nil:
		return broken(finding{what: name + " admitted"}).forGood(), nil
	case !denied && (meta.IsNoMatchError(answer) || apierrors.IsNotFound(answer)):
		return blind(answer.Error()), nil
	case !denied || status == nil:
		return standing{}, fmt.Errorf("dry run of %w", answer)
	case c.Admits != nil:
		return broken(finding{what: name + " denied", which: status.Error()}).forGood(), nil
	case c.Denies.Message == "" && !kube.Blocked(answer):
		return blind(fmt.Sprintf("%s was turned down, but by no policy or webhook: %v", name, status)), nil
	case c.Denies.pattern.MatchString(status.Error()) || strings.Contains(status.Error(), c.Denies.Message):
		return held(), nil
	}
	return broken(finding{what: name + " denied with another message", which: status.Error()}).forGood(), nil
}
