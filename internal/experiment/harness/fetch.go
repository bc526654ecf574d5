package harness

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/experiment/engine"
)

// wanted is the programs that some jobs run.
type wanted struct {
	kubernetes []string
	components []*component.Spec
}

// wants leaves out what cannot be bound, which its arm will report.
func (h *Harness) wants(jobs []engine.Job) (w wanted) {
	for _, job := range jobs {
		controlled, _ := h.Engine.HasControl(job)
		for _, guarded := range []bool{true, false} {
			if !guarded && !controlled {
				continue
			}
			k, _ := h.Engine.Kubernetes(job, guarded)
			if h.settings.Target == "local" && (k.Version != "" || !job.OwnKubernetes) {
				w.kubernetes = append(w.kubernetes, cmp.Or(k.Version, h.settings.KubernetesVersion))
			}
			w.kubernetes = append(w.kubernetes, k.Upgrades...)
			bound, _ := job.Scenario.Programs(job.Set, guarded)
			for _, c := range bound.Components {
				w.components = append(w.components, &c.Spec)
			}
			w.components = append(w.components, bound.Upgrades...)
		}
	}
	w.kubernetes = withoutRepeats(w.kubernetes)
	return w
}

// announce says what the cache lacks, before anything is downloaded or built.
func (h *Harness) announce(w wanted) error {
	builder := &h.Engine.Components
	var lines []string
	for _, version := range w.kubernetes {
		line, err := builder.Store.PendingKubernetes(version)
		if err != nil {
			return err
		}
		lines = append(lines, line)
	}
	for _, spec := range w.components {
		lines = append(lines, builder.Pending(spec))
	}
	if lines = slices.DeleteFunc(withoutRepeats(lines), func(line string) bool { return line == "" }); len(lines) > 0 {
		builder.Store.Status("relapse has yet to get these programs:\n  " + strings.Join(lines, "\n  "))
	}
	return nil
}

func (h *Harness) runnable() []engine.Job {
	return slices.DeleteFunc(h.FirstJobs(), func(job engine.Job) bool { return h.Engine.Skips(job) != "" })
}

// Fetch puts in the cache whatever the work would download or build, and tells
// ready of each program. One that fails does not hold back the others.
func (h *Harness) Fetch(ctx context.Context, ready func(name, version, path string)) error {
	w, builder := h.wants(h.runnable()), &h.Engine.Components
	var failures []error
	told := map[string]bool{}
	done := func(name, version, path string, err error) {
		switch {
		case err != nil && !told[err.Error()]:
			told[err.Error()] = true
			failures = append(failures, err)
		case err == nil && path != "" && !told[path]:
			told[path] = true
			ready(name, version, path)
		}
	}
	for _, version := range w.kubernetes {
		dir, err := builder.Store.Kubernetes(ctx, version)
		done("kubernetes", "v"+version, dir, err)
	}
	for _, spec := range w.components {
		program, err := builder.Program(ctx, spec)
		if err == nil {
			_, err = builder.Manifests(ctx, spec)
		}
		done(spec.Name, program.Version, program.Path, err)
	}
	return h.Engine.Redacted(errors.Join(failures...))
}
