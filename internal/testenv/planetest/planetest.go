// Package planetest gives tests a real control plane.
package planetest

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/target/world"
)

// Start returns a plane that ends with the test.
func Start(t testing.TB) *controlplane.Plane {
	t.Helper()
	return StartWith(t, controlplane.Options{})
}

// StartWith is Start with options, of which Bin may be left out.
func StartWith(t testing.TB, options controlplane.Options) *controlplane.Plane {
	t.Helper()
	if options.Fail == nil {
		options.Fail = func(err error) { t.Error(err) }
	}
	plane, err := start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := plane.Close(); err != nil {
			t.Error(err)
		}
	})
	return plane
}

// Main is the whole of a TestMain whose tests share the plane that it puts in shared.
func Main(m *testing.M, shared **controlplane.Plane) {
	plane, err := New()
	if err != nil {
		say(err.Error())
		os.Exit(1)
	}
	defer plane.Close()
	*shared = plane
	m.Run()
}

// New returns a plane for the caller to close. An early exit of one of its
// programs fails no test.
func New() (*controlplane.Plane, error) {
	return start(context.Background(), controlplane.Options{Fail: func(err error) { say(err.Error()) }})
}

// Bin returns the folder of the programs: $RELAPSE_KUBE_BIN, or the cache's.
func Bin(ctx context.Context) (string, error) {
	if dir := os.Getenv("RELAPSE_KUBE_BIN"); dir != "" {
		return programs.KubeBin(dir)
	}
	return programs.Store{Status: say}.Kubernetes(ctx, world.DefaultKubernetesVersion)
}

func start(ctx context.Context, options controlplane.Options) (_ *controlplane.Plane, err error) {
	if options.Bin == "" {
		if options.Bin, err = Bin(ctx); err != nil {
			return nil, err
		}
	}
	return controlplane.Start(ctx, options)
}

func say(text string) { fmt.Fprintln(os.Stderr, text) }
