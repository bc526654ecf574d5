package local

import (
	"context"
	"fmt"

	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// fetch gets every version that the arm will run, and returns the folder of the first.
func (a *arm) fetch(ctx context.Context) (string, error) {
	for _, version := range a.request.Kubernetes.Upgrades {
		if _, err := a.release(ctx, version); err != nil {
			return "", err
		}
	}
	if version := a.request.Kubernetes.Version; version != "" {
		return a.release(ctx, version)
	}
	return a.bin(ctx, a.config.KubernetesVersion)
}

// upgrade takes the API server first, as the version skew policy asks.
func (a *arm) upgrade(ctx context.Context, name, version string) (upgraded []reports.Component, err error) {
	tag, err := programs.KubernetesVersion(version)
	if err != nil {
		return nil, err
	}
	bin, err := a.release(ctx, tag)
	if err != nil {
		return nil, err
	}
	for _, program := range []string{programs.APIServer, programs.ControllerManager, programs.Scheduler} {
		if name != program && name != world.WholeControlPlane {
			continue
		}
		if err := a.plane.Upgrade(ctx, program, bin); err != nil {
			return upgraded, fmt.Errorf("upgrade %s to %s: %w", program, tag, err)
		}
		upgraded = append(upgraded, reports.Component{Name: program, Version: tag, Real: true})
	}
	return upgraded, nil
}
