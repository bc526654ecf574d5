// Package scenarios holds the built-in catalog, runs scenarios as a library, and
// is where users' own steps meet the engine.
package scenarios

import (
	"context"
	"embed"
	"io/fs"

	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/experiment/steps"
	"github.com/relapse/relapse/reports"
)

//go:embed catalog
var catalog embed.FS

// Catalog returns the built-in scenarios: a folder for each, with its manifests.
func Catalog() fs.FS {
	folders, _ := fs.Sub(catalog, "catalog") // the name is a valid path
	return folders
}

// Step is one action of a scenario:
//
//	Do(ctx context.Context, arm *Arm) (changed []string, err error)
//
// Do acts, reads its effect back, and names what it found changed. A fault that
// changed nothing did not land.
//
// A step is a struct whose json tags name its fields in a scenario file; one
// without omitempty is required. If it has a method Validate() error, that is
// called when the file is loaded.
type Step = step.Step

// Steps maps the names of your own steps to pointers to their types. Each use
// in a file starts from a copy of that value. Yours win over built-in ones.
type Steps = step.Kinds

// Arm hands a step its cluster and its cloud:
//
//	Kubernetes() kubernetes.Interface
//	Dynamic() dynamic.Interface
//	RESTConfig() *rest.Config
//	Azure() (Azure, error)
//	Namespace(ctx) (string, error)   // the arm's own, made on first use
//	Seed() int64
//	Logf(format, args...)            // a note in the arm's events
//	Defer(func(ctx) error)           // runs when the arm ends
//
// On a shared cluster, what is changed through these clients is undone afterwards.
type Arm = step.Arm

// Azure is what the constructor of any Azure SDK client needs, and the names of
// the arm's managed cluster.
type Azure = step.Azure

// Run plays the scenarios that the arguments name, as `relapse run` does, with
// the settings of the RELAPSE_* variables. It prints nothing, and leaves the
// record to reports.Write. An error means that nothing could be played.
func Run(ctx context.Context, own Steps, args ...string) (reports.Run, error) {
	settings, work, err := harness.FromEnvironment(scenario.Library{Catalog: Catalog(), Kinds: steps.With(own)}, args)
	if err != nil {
		return reports.Run{}, err
	}
	h := harness.New(settings, work)
	if err = h.Open(ctx); err == nil {
		h.RunAll(ctx, nil)
	}
	return h.Close(ctx), err
}
