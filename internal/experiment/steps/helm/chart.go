package helm

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/reports"
)

func (h *Helm) component() string { return "chart/" + path.Base(h.Chart) }

// chartArgs tells helm where the chart is. One in a module is downloaded first.
func (h *Helm) chartArgs(ctx context.Context, arm *step.Arm) ([]string, error) {
	switch {
	case h.Module == "" && h.Version == "":
		return []string{h.location}, nil
	case h.Module == "":
		return []string{h.location, "--version=" + h.Version}, nil
	}
	root, version, err := programs.Store{}.Source(ctx, h.Module, h.Version)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(root, h.Chart)
	if _, err := os.Stat(filepath.Join(dir, "Chart.yaml")); err != nil {
		return nil, fmt.Errorf("%s %s has no chart in %s", h.Module, version, h.Chart)
	}
	arm.AddComponent(reports.Component{Name: h.component(), Version: version, Real: true})
	return []string{dir}, nil
}
