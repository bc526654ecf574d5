package cloud

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// requireAzureSelection fails for a field that selects Kubernetes objects.
func requireAzureSelection(field string, s observe.Selection) error {
	if s.Azure == "" {
		return yamlfile.InField(field, errors.New("select ARM resources, as in {azure: virtualNetworks}"))
	}
	return nil
}

func one(ctx context.Context, arm *step.Arm, s observe.Selection) (map[string]any, error) {
	found, err := s.List(ctx, step.Scope(arm))
	if err != nil {
		return nil, err
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("exactly one %s is needed, and there are %d", s, len(found))
	}
	return found[0].Object, nil
}

// shortID drops the subscription, the group and the provider from an id.
func shortID(id string) string {
	id, _, _ = strings.Cut(id, "?")
	if parts := strings.SplitN(id, "/", 8); len(parts) == 8 {
		return parts[7]
	}
	return id
}
