package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// KubernetesKey is the key of a variant that holds the version of Kubernetes.
const KubernetesKey = "kubernetes"

// SkipError says why a job does not apply to its cluster.
type SkipError string

func (e SkipError) Error() string { return string(e) }

// Kubernetes is what an arm asks of the target. Only relapse's own clusters
// follow the scenario: on a user's, the flag chooses the version or nothing does.
func (e *Engine) Kubernetes(job Job, guarded bool) (world.Kubernetes, error) {
	k, err := job.Scenario.ArmKubernetes(job.Set, guarded, job.Kubernetes != "" || job.OwnKubernetes)
	if e.Target.Traits().UserOwned {
		k.Version = ""
	}
	k.Version = cmp.Or(k.Version, job.Kubernetes)
	bound, bindErr := job.Scenario.Programs(job.Set, guarded)
	k.Upgrades = bound.KubernetesUpgrades
	return k, cmp.Or(err, bindErr)
}

// Skips says why a job is not to run, as far as that is known before its
// components are read and its cluster answers.
func (e *Engine) Skips(job Job) string {
	s := job.Scenario
	if why := e.lacks(job); why != "" {
		return why
	}
	k, _ := e.Kubernetes(job, true) // its arm reports any error
	if len(k.FeatureGates) > 0 && e.Target.Traits().UserOwned {
		return "needs feature gates, which relapse cannot set on this cluster; use --target local"
	}
	// A result must not stand in the column of a value that it did not run with.
	params := s.ArmParams(job.Set, true)
	params[KubernetesKey] = k.Version
	for _, key := range slices.Sorted(maps.Keys(job.Variant)) {
		if params[key] != job.Variant[key] {
			return fmt.Sprintf("has the control's %s, %s, under --guard none, and so cannot run with %s", key, params[key], job.Variant[key])
		}
	}
	return s.Kubernetes.TooOld(k.Version)
}

// HasControl says whether a job gets a control arm. A control that needs another
// Kubernetes than the cluster has would be no control; the note then says so.
func (e *Engine) HasControl(job Job) (has bool, note string) {
	s := job.Scenario
	if !e.Control || s.Canary() || s.Control.None {
		return false, ""
	}
	if e.Target.Traits().UserOwned && !s.Control.Kubernetes.IsEmpty() {
		return false, "there is no control arm: it needs a Kubernetes of its own, which this target cannot provide"
	}
	return true, ""
}

// overruled tells the user that the guarded arm is not on the Kubernetes that they named.
func (e *Engine) overruled(job Job) string {
	k, _ := e.Kubernetes(job, true)
	if k.Version == job.Kubernetes || job.Kubernetes == "" && !job.OwnKubernetes {
		return ""
	}
	return "--guard none gives the guarded arm the control's Kubernetes, " + k.Version
}

// checkVersion records the version that the cluster has turned out to have.
func (a *arm) checkVersion(w *world.World) error {
	if server := find(w.Components, programs.APIServer); server != nil {
		a.record.Kubernetes = server.Version
	}
	if why := a.job.Scenario.Kubernetes.TooOld(a.record.Kubernetes); why != "" {
		return SkipError(why)
	}
	return nil
}

func find(components []reports.Component, name string) *reports.Component {
	if i := slices.IndexFunc(components, func(c reports.Component) bool { return c.Name == name }); i >= 0 {
		return new(components[i])
	}
	return nil
}
