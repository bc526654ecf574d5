package harness

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/reports"
)

// Work is the jobs of a run.
type Work struct {
	Jobs  []engine.Job
	Shard *reports.Shard
}

// The limits of a run, whose record is held in memory.
const (
	maxRepeat = 100_000
	maxJobs   = 1_000_000
)

// ErrNoMatch says that a filter has left nothing to run.
var ErrNoMatch = errors.New("matches no scenario")

// FromEnvironment prepares a run whose settings are the RELAPSE_* variables.
func FromEnvironment(library scenario.Library, args []string) (*Settings, Work, error) {
	return FromFlags(library, nil, args)
}

// Prepare judges the settings and the scenarios, and lays out the work. Any
// error is a wrong call, and nothing has started.
func (s *Settings) Prepare(list []*scenario.Scenario) (Work, error) {
	if err := s.validate(); err != nil {
		return Work{}, err
	}
	index, count, err := s.shard()
	if err != nil {
		return Work{}, err
	}
	if list, err = s.choose(list); err != nil {
		return Work{}, err
	}
	regions := s.Regions
	if len(regions) == 0 {
		regions = []string{""}
	}
	var variants []engine.Job
	for _, sc := range list {
		variants = append(variants, s.variants(sc)...)
	}
	if jobs := len(variants) * len(regions) * s.Repeat; jobs > maxJobs {
		return Work{}, fmt.Errorf("this run would have %d results, and the limit is %d; lower --repeat", jobs, maxJobs)
	}
	var work Work
	plan := sha256.New()
	n := 0
	for _, job := range variants {
		// Neighbouring jobs are in different regions, so that they do not queue for one cluster.
		for repetition := range s.Repeat {
			for _, region := range regions {
				job.Region, job.Repetition, job.Seed = region, repetition, s.Seed+int64(repetition)
				fmt.Fprintln(plan, job.Scenario.Name+job.Variant.String(), region, job.Seed)
				if count == 0 || n%count == index {
					work.Jobs = append(work.Jobs, job)
				}
				n++
			}
		}
	}
	if count > 0 {
		fmt.Fprintln(plan, s.Target, s.KubernetesVersion, map[string]string(s.Set))
		work.Shard = &reports.Shard{Index: index, Count: count, Plan: fmt.Sprintf("%x", plan.Sum(nil)[:8])}
	}
	return work, nil
}

// choose applies the label filter, the cure and the params.
func (s *Settings) choose(list []*scenario.Scenario) ([]*scenario.Scenario, error) {
	fits, err := types.ParseLabelFilter(strings.TrimSpace(s.LabelFilter))
	if syntax, ok := errors.AsType[types.GinkgoError](err); ok {
		// Its Error method adds colours and a link.
		return nil, fmt.Errorf("--label-filter %q: %s", s.LabelFilter, lastLine(syntax.Message))
	} else if err != nil {
		return nil, err
	}
	list = slices.DeleteFunc(slices.Clone(list), func(sc *scenario.Scenario) bool { return !fits(sc.Labels) })
	if len(list) == 0 {
		return nil, fmt.Errorf("--label-filter %q %w; relapse list shows their labels", s.LabelFilter, ErrNoMatch)
	}
	params := map[string]bool{}
	var errs []error
	for _, sc := range list {
		sc.SetCure(s.Cure)
		for _, job := range s.variants(sc) {
			// A mistake in --guard would otherwise be told once for each scenario.
			if err := sc.Check(job.Set); err != nil && !slices.ContainsFunc(errs, func(e error) bool { return e.Error() == err.Error() }) {
				errs = append(errs, err)
			}
		}
		for _, name := range sc.ParamNames() {
			params[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Set)) {
		if !params[name] {
			errs = append(errs, fmt.Errorf("--set: %w", suggest.Unknown("param", name, slices.Collect(maps.Keys(params)))))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Matrix)) {
		if !params[name] && name != engine.KubernetesKey {
			errs = append(errs, fmt.Errorf("--matrix: %w", suggest.Unknown("param", name, slices.Collect(maps.Keys(params)))))
		}
	}
	return list, errors.Join(errs...)
}

func lastLine(text string) string { return text[strings.LastIndexByte(text, '\n')+1:] }

// command words the call of relapse that plays a job again, or for `up` one arm of it.
func (s *Settings) command(verb string, job engine.Job, arm string) string {
	sc := job.Scenario
	words := []string{"relapse", verb, sc.Name}
	if sc.Source != "" {
		words[2] = sc.Source
	}
	add := func(flag, value, usual string) {
		if value != usual {
			words = append(words, "--"+flag, value)
		}
	}
	add("target", s.Target, "local")
	add("context", s.Context, "")
	add("kubeconfig", s.Kubeconfig, "")
	if s.Target == "aks" || s.Target == "existing" {
		add("arm-endpoint", s.ARMEndpoint, "")
		add("cloud", s.Cloud, "")
		add("subscription", s.Subscription, "")
		add("resource-group", s.ResourceGroup, "")
		add("cluster", s.Cluster, "")
	}
	add("kubernetes-version", job.Kubernetes, "")
	switch s.Target {
	case "local":
		add("kube-bin", s.KubeBin, "")
	case "kind":
		add("kind-image", s.KindImage, "")
	}
	add("region", job.Region, "")
	for _, name := range sc.ParamNames() {
		if value, set := job.Set[name]; set {
			if redact.NameSaysSecret(name) {
				value = redact.Mask
			}
			add("set", name+"="+value, "")
		}
	}
	if arm == reports.Guarded && !sc.Canary() {
		add("arm", arm, "")
	}
	if verb == "run" || arm == reports.Guarded {
		add("guard", s.Cure.Guard, "")
		add("remedy", s.Cure.Remedy, "")
	}
	if verb == "run" {
		add("control", s.Control, "auto")
	}
	add("time-scale", fmt.Sprint(s.TimeScale), "1")
	if verb == "run" || job.Seed != 1 {
		add("seed", fmt.Sprint(job.Seed), "")
	}
	return shellescape.QuoteCommand(words)
}
