package harness

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

// Matrix is a flag that takes K=V1,V2, any number of times.
type Matrix map[string][]string

// Set adds the values of one key.
func (m *Matrix) Set(text string) error {
	key, list, ok := strings.Cut(text, "=")
	values := strings.Split(list, ",")
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	if !ok || key == "" || slices.Contains(values, "") {
		return errors.New("write NAME=VALUE,VALUE, with no empty value")
	}
	if *m == nil {
		*m = Matrix{}
	}
	(*m)[key] = withoutRepeats(append((*m)[key], values...))
	return nil
}

// Type is for the help text.
func (*Matrix) Type() string { return "K=V1,V2" }

func (*Matrix) String() string { return "" }

func withoutRepeats(values []string) (kept []string) {
	for _, value := range values {
		if !slices.Contains(kept, value) {
			kept = append(kept, value)
		}
	}
	return kept
}

// ownKubernetes says that the user has brought the programs, or the cluster.
func (s *Settings) ownKubernetes() bool {
	return s.borrowed() || s.Target == "local" && s.KubeBin != "" || s.Target == "kind" && s.KindImage != ""
}

// minorVersion is the form in which AKS chooses the patch.
var minorVersion = regexp.MustCompile(`^v?1\.\d+$`)

// validateMatrix makes several versions of Kubernetes one more key of the matrix.
func (s *Settings) validateMatrix() error {
	var versions []string
	for _, given := range slices.Concat(s.KubernetesVersions, s.Matrix[engine.KubernetesKey]) {
		if given = strings.TrimSpace(given); given == "" {
			continue
		}
		if _, err := programs.KubernetesVersion(given); err != nil && !s.borrowed() && (s.Target != "aks" || !minorVersion.MatchString(given)) {
			return fmt.Errorf("--kubernetes-version: %w", err)
		}
		versions = append(versions, strings.TrimPrefix(given, "v"))
	}
	s.KubernetesVersions, s.KubernetesVersion = withoutRepeats(versions), cmp.Or(append(versions, world.DefaultKubernetesVersion)...)
	if len(s.KubernetesVersions) > 1 || s.Matrix[engine.KubernetesKey] != nil {
		if s.ownKubernetes() {
			return errors.New("a cluster that exists, --kube-bin and --kind-image each have one version; give --kubernetes-version at most once")
		}
		if s.Matrix == nil {
			s.Matrix = Matrix{}
		}
		s.Matrix[engine.KubernetesKey] = s.KubernetesVersions
	}
	size := 1
	for key, values := range s.Matrix {
		switch _, set := s.Set[key]; {
		case set && key != engine.KubernetesKey:
			return fmt.Errorf("both --set and --matrix name %s; keep one", key)
		case redact.NameSaysSecret(key):
			return fmt.Errorf("--matrix %s: its values would name folders and reports, and the param's name says that it is a secret", key)
		}
		if size *= len(values); size > maxVariants {
			return fmt.Errorf("the matrix has more than %d variants, which is the limit", maxVariants)
		}
	}
	return nil
}

const maxVariants = 1000

// variants returns a scenario's first job in each variant. A param that the
// scenario lacks does not multiply it.
func (s *Settings) variants(sc *scenario.Scenario) []engine.Job {
	base := engine.Job{Scenario: sc, Set: s.Set, OwnKubernetes: s.ownKubernetes()}
	if len(s.KubernetesVersions) > 0 && !base.OwnKubernetes {
		base.Kubernetes = s.KubernetesVersion
	}
	jobs := []engine.Job{base}
	for _, key := range slices.Sorted(maps.Keys(s.Matrix)) {
		if key != engine.KubernetesKey && !slices.Contains(sc.ParamNames(), key) {
			continue
		}
		var more []engine.Job
		for _, job := range jobs {
			for _, value := range s.Matrix[key] {
				more = append(more, vary(job, key, value))
			}
		}
		jobs = more
	}
	return jobs
}

func vary(job engine.Job, key, value string) engine.Job {
	with := func(m map[string]string) map[string]string {
		extended := map[string]string{key: value}
		maps.Copy(extended, m)
		return extended
	}
	job.Variant = reports.Variant(with(job.Variant))
	if key == engine.KubernetesKey {
		job.Kubernetes = value
	} else {
		job.Set = with(job.Set)
	}
	return job
}
