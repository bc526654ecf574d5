package harness

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/relapse/relapse/internal/diagnose/survey"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/redact"
)

// dump saves a world's state in the form that `relapse check` reads.
func dump(ctx context.Context, w *world.World, dir string, secrets *redact.Set) error {
	return survey.Dump(ctx, w.Kube, w.Azure, func(name string) (io.WriteCloser, error) {
		file, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		return secrets.Writer(file), nil
	})
}
