// Package step is the interface between the engine and what a scenario does.
//
// A step is a struct whose json tags name its fields in a scenario file; one
// without omitempty is required. It may also have a method Validate() error,
// which is called when the file is loaded.
package step

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/target/world"
)

// Step is one action of a scenario.
type Step interface {
	// Do acts, reads its effect back, and names what it found changed. A
	// fault that changed nothing did not land.
	Do(ctx context.Context, arm *Arm) (changed []string, err error)
}

// Kinds maps the names of steps in a scenario file to pointers to zero values.
type Kinds map[string]Step

// Planner is a step that can say beforehand what it would change. Any other is
// taken to change the whole cluster.
type Planner interface {
	// Plan only reads. A step that plans nothing is not asked to land.
	Plan(ctx context.Context, arm *Arm) ([]Change, error)
}

// Change is one thing that a step would do.
type Change struct {
	Text string
	// ClusterWide is true for whatever lies outside the arm's namespace.
	ClusterWide bool
	// Verbatim is true where the step does just what the file spells out: it
	// applies the user's manifest, or runs the user's command. Outside the fault,
	// such a change needs no confirmation.
	Verbatim bool
}

// SelfTimed is a step whose fields set its time limit. Any other is stopped
// after the arm's DefaultTimeout.
type SelfTimed interface{ SetsOwnTimeout() }

// Needy is a step that not every target can play. Where one cannot, the scenario is skipped.
type Needy interface{ Needs() []world.Need }

// FileReader is a step whose fields name files. It reads them as the scenario is
// loaded, so that they count towards its digest and a mistake shows before anything starts.
type FileReader interface{ ReadFiles(Files) error }

// Files finds what a step names, from the file that holds the step.
type Files interface {
	// OnDisk returns the absolute path of a file or a folder, or "" if there is none on disk.
	OnDisk(name string) string
	// Note makes the files at and below an absolute path count towards the digest.
	Note(path string)
	// Read returns the bytes of a file.
	Read(name string) ([]byte, error)
	// Objects returns those of a file, a folder or a kustomization, with params filled in.
	Objects(name string) ([]*unstructured.Unstructured, error)
}

// NoEffect is the error of a step that can say why it changed nothing. It is no
// failure, but a fault that returns it did not land.
type NoEffect string

func (why NoEffect) Error() string { return string(why) }
