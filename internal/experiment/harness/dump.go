package harness

import (
	"context"
	"io"

	"github.com/relapse/relapse/internal/diagnose/survey"
	"github.com/relapse/relapse/internal/target/world"
)

// dump saves a world's state in the form that `relapse check` reads.
func dump(ctx context.Context, w *world.World, create func(name string) (io.WriteCloser, error)) error {
	return survey.Dump(ctx, w.Kube, w.Azure, create)
}
