package pools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// LoseLabels makes machines that boot from now on register without their
// pool's labels and taints, while ARM goes on showing them. It needs the
// emulator, unless instances or chance is given empty: then it does nothing.
type LoseLabels struct {
	// Pool narrows the loss to one pool.
	Pool Name `json:"pool,omitempty"`
	// Instances narrows the loss to these decimal instance ids.
	Instances []IDs `json:"instances,omitempty"`
	// Below leaves out the instances from this id on. Set to the pool's size,
	// it spares the machines that a remedy makes later.
	Below int `json:"below,omitempty"`
	// Chance is how likely a run is to have the loss at all, by region, as in
	// "swedencentral=0.33,eastus2=0.05". A number alone is for every other
	// region. The seed and the region decide.
	Chance *Chances `json:"chance,omitempty"`
	// SystemLabels are AKS's own labels that go missing too.
	SystemLabels []string `json:"systemLabels,omitempty"`
	// SurvivesReimage strikes at every boot of a machine, not only at its first.
	SurvivesReimage bool `json:"survivesReimage,omitempty"`
}

// Validate refuses a bound that would be ignored.
func (l *LoseLabels) Validate() error {
	if l.Below < 0 || l.Below > 0 && l.Instances == nil {
		return yamlfile.InField("below", errors.New(`it narrows "instances", and cannot be negative`))
	}
	return nil
}

func (l *LoseLabels) ids() []int {
	ids, _ := numbers(l.Instances...) // UnmarshalText has vouched for them
	return slices.DeleteFunc(ids, func(id int) bool { return l.Below > 0 && id >= l.Below })
}

func (l *LoseLabels) idle() bool {
	return l.Instances != nil && len(l.ids()) == 0 || l.Chance != nil && len(items(string(*l.Chance))) == 0
}

// Plan implements step.Planner.
func (l *LoseLabels) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	if l.idle() {
		return nil, nil
	}
	return plan("have the emulator boot machines without their pool's labels and taints")
}

// Do starts the loss, which lasts as long as the arm.
func (l *LoseLabels) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	if l.idle() {
		return nil, nil
	}
	cloud, err := step.AzureClient(arm)
	if err != nil {
		return nil, err
	}
	control, err := emulatorapi.New(cloud)
	if err != nil {
		return nil, err
	}
	if l.Chance != nil {
		region := cmp.Or(arm.Region(), cloud.Region)
		chance, err := l.Chance.in(region)
		if err != nil {
			return nil, err
		}
		if draw(arm.Seed(), region) >= chance {
			arm.Logf("this run loses no labels; the chance in %s is %g", region, chance)
			return nil, nil
		}
	}
	loss := emulatorapi.LabelLoss{
		Region: cloud.Region, Pool: string(l.Pool), Instances: l.ids(), SurvivesReimage: l.SurvivesReimage,
		SystemLabels: items(strings.Join(l.SystemLabels, ",")),
	}
	if loss, err = control.AddLabelLoss(ctx, loss); err != nil {
		return nil, err
	}
	arm.AwaitHit(step.Hit{Name: "the label loss", Happened: func(ctx context.Context) (bool, error) {
		now, err := control.LabelLoss(ctx, loss.ID)
		return len(now.Nodes) > 0, err
	}})
	arm.Defer(func(ctx context.Context) error {
		_, err := control.RemoveLabelLoss(ctx, loss.ID)
		return err
	})
	return []string{"what machines are told at boot"}, nil
}

// draw is uniform on [0, 1). The hash keeps neighbouring seeds, and regions, independent.
func draw(seed int64, region string) float64 {
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%d/%s", seed, strings.ToLower(region))))).Float64()
}
