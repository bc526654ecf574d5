package terraform

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/component/egress"
	"github.com/relapse/relapse/internal/experiment/step"
)

// workspace is the folder of one state. It holds a copy of the module for each
// step, and the script that destroys what they have made.
type workspace struct {
	arm   *step.Arm
	azure *azure.Client
	dir   string
	// tofu is the program, with links resolved.
	tofu string
	log  io.Writer
	// egress is set where Azure is an emulator.
	egress *egress.Proxy
	// outlivesRun says that what is made stays unless it is destroyed. It then gets tags.
	outlivesRun bool
	tags        map[string]string
}

type workspaces map[string]*workspace

// destroyThenRemove takes the workspace. It is safe to run twice, or before any apply.
const destroyThenRemove = `{ [ ! -e "$1/` + destroyScript + `" ] || sh "$1/` + destroyScript + `"; } && rm -rf "$1"`

func workspaceOf(arm *step.Arm, state, tofu string) (_ *workspace, err error) {
	all := step.State[workspaces](arm)
	if all[state] != nil {
		return all[state], nil
	}
	w := &workspace{arm: arm, tags: map[string]string{}, outlivesRun: step.World(arm).AzureTags != nil}
	if w.tofu, err = filepath.EvalSymlinks(tofu); err != nil {
		return nil, err
	}
	if w.azure, err = step.AzureClient(arm); err != nil {
		return nil, err
	}
	log, err := arm.OpenLog("terraform-" + state)
	if err != nil {
		return nil, err
	}
	w.log = log
	arm.Defer(func(context.Context) error { return log.Close() })
	if w.azure.Simulated {
		if w.egress, err = egress.Start(); err != nil {
			return nil, err
		}
		arm.Defer(func(context.Context) error { return w.egress.Close() })
	}
	if w.outlivesRun {
		w.tags = step.World(arm).AzureTags()
		err = w.makeJournalled(state)
	} else {
		err = w.makeTemporary()
	}
	if err != nil {
		return nil, fmt.Errorf("make a folder for the state: %w", err)
	}
	all[state] = w
	return w, nil
}

// makeJournalled keeps the state beside the journal, where `relapse clean` finds it after a crash.
func (w *workspace) makeJournalled(state string) error {
	dir, err := journal.Dir()
	if err != nil {
		return err
	}
	w.dir = filepath.Join(dir, "terraform-"+w.arm.NamespaceName()+"-"+state)
	if err := w.arm.DeferCommand([]string{"sh", "-c", destroyThenRemove, "terraform-destroy", w.dir}, dir); err != nil {
		return err
	}
	return os.MkdirAll(w.dir, 0o700)
}

// makeTemporary is for an emulator that ends with the arm, and takes all resources with it.
func (w *workspace) makeTemporary() error {
	dir, err := scratch.New()
	if err != nil {
		return err
	}
	w.dir = dir.Path
	w.arm.Defer(func(ctx context.Context) error {
		destroy := child.Spec{Command: []string{"sh", "-c", destroyThenRemove, "terraform-destroy", w.dir}, Env: w.arm.Env(), Log: w.log}
		if err := child.Run(ctx, destroy); err != nil {
			w.arm.Logf("terraform destroy failed, and what is left goes with the emulator: %v", err)
		}
		return dir.Remove()
	})
	return nil
}

// stage copies a module, and gives the copy its variables and the workspace's state.
func (w *workspace) stage(module string, vars map[string]any, timeout time.Duration) (*config, error) {
	root, err := os.MkdirTemp(w.dir, "step-")
	if err != nil {
		return nil, err
	}
	c := &config{workspace: w, root: root, module: filepath.Join(root, "files", module), timeout: timeout}
	if err := copyModule(module, filepath.Join(root, "files")); err != nil {
		return nil, err
	}
	if vars == nil {
		vars = map[string]any{}
	}
	// An override file replaces any backend or cloud block, and the last by name wins.
	backend := map[string]any{"terraform": map[string]any{"backend": map[string]any{"local": map[string]string{"path": filepath.Join(w.dir, "state")}}}}
	return c, errors.Join(
		writeJSON(filepath.Join(c.module, "zz_relapse_override.tf.json"), backend),
		writeJSON(c.varFile(), vars),
		offerLocalProviders(w.tofu, c.module),
		c.writeLauncher(),
	)
}

func writeJSON(file string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}

// explain adds the likely cause of a failure that OpenTofu reports as a network error.
func (w *workspace) explain(err error) error {
	if w.egress == nil || len(w.egress.Refused()) == 0 {
		return err
	}
	return fmt.Errorf("%w\nThis arm's Azure is an emulator, so relapse refused the requests for %s", err, strings.Join(w.egress.Refused(), ", "))
}
