package cloud

import (
	"context"
	"fmt"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// CopyResource reads one ARM resource and keeps the copy, as a controller's
// cache or a state file does. A later armRequest can write it back.
type CopyResource struct {
	// Of selects exactly one resource.
	Of observe.Selection `json:"of"`
	// As names the copy.
	As string `json:"as"`
}

// copies holds each copied resource by the name that it was given.
type copies map[string]map[string]any

// Validate checks the fields when the scenario is loaded.
func (c *CopyResource) Validate() error {
	if c.As == "" || c.As == fromNothing || c.As == fromCurrent {
		return yamlfile.InField("as", fmt.Errorf("%q cannot name a copy; choose another name", c.As))
	}
	return requireAzureSelection("of", c.Of)
}

// Do takes the copy.
func (c *CopyResource) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	resource, err := one(ctx, arm, c.Of)
	if err != nil {
		return nil, err
	}
	step.State[copies](arm)[c.As] = resource
	return nil, nil
}

// Plan is empty: the step only reads.
func (*CopyResource) Plan(context.Context, *step.Arm) ([]step.Change, error) { return nil, nil }
