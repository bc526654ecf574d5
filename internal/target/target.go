// Package target opens the targets that scenarios run on.
package target

import (
	"cmp"
	"context"
	"fmt"

	"github.com/relapse/relapse/internal/target/aks"
	"github.com/relapse/relapse/internal/target/existing"
	"github.com/relapse/relapse/internal/target/kind"
	"github.com/relapse/relapse/internal/target/local"
	"github.com/relapse/relapse/internal/target/readiness"
	"github.com/relapse/relapse/internal/target/shared"
	"github.com/relapse/relapse/internal/target/world"
)

// Open returns the target that config names, which is local by default. It
// starts nothing. Every target is also a readiness.Checker.
func Open(ctx context.Context, config world.Config) (world.Target, error) {
	config.TimeScale = cmp.Or(config.TimeScale, 1)
	config.KubernetesVersion = cmp.Or(config.KubernetesVersion, world.DefaultKubernetesVersion)
	if config.Status == nil {
		config.Status = func(string) {}
	}
	switch config.Target {
	case "", "local":
		return local.Open(ctx, config)
	case "kind":
		return kind.Open(ctx, config)
	case "aks":
		return aks.Open(ctx, config)
	case "existing":
		return existing.Open(ctx, config)
	}
	return nil, fmt.Errorf("%w: unknown target %q; choose local, kind, aks or existing", world.ErrUsage, config.Target)
}

// Unopened is the report on a target that Open has failed on, though the call was right.
func Unopened(config world.Config, err error) readiness.Report {
	if config.Target == "kind" {
		return kind.WithoutEngine(config, err)
	}
	// The others do nothing in Open that can fail but to sign in.
	return readiness.Report{{State: readiness.Stops, Subject: "sign-in", Seen: err.Error(), Mend: shared.MendSignIn}}
}
