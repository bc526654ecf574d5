package reports

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

// Variant is a result's place in a matrix: a value for each param that varies,
// and under "kubernetes" the version of Kubernetes.
type Variant map[string]string

const kubernetesKey = "kubernetes"

// String reads "kubernetes=1.32.3, size=large".
func (v Variant) String() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(v)) {
		pairs = append(pairs, key+"="+v[key])
	}
	return strings.Join(pairs, ", ")
}

// compareVariants orders the texts of variants, with 1.9.0 before 1.10.0.
func compareVariants(a, b string) int {
	if a == b {
		return 0
	}
	return slices.CompareFunc(strings.Split(a, ", "), strings.Split(b, ", "), func(a, b string) int {
		keyA, valueA, _ := strings.Cut(a, "=")
		keyB, valueB, _ := strings.Cut(b, "=")
		return cmp.Or(cmp.Compare(keyA, keyB), compareValues(valueA, valueB))
	})
}

func compareValues(a, b string) int {
	return cmp.Or(semver.Compare(asTag(a), asTag(b)), cmp.Compare(a, b))
}

func asTag(version string) string { return "v" + strings.TrimPrefix(version, "v") }

// Kubernetes is the version that the guarded arm began on, or was meant to, such
// as 1.34.3. It is empty if the record does not say.
func (r Result) Kubernetes() string {
	version := r.Variant[kubernetesKey]
	for _, arm := range r.Arms {
		if arm.Name == Guarded {
			version = cmp.Or(version, arm.Kubernetes)
		}
	}
	for _, c := range r.Components {
		if c.Name == "kube-apiserver" {
			version = cmp.Or(version, c.Version)
		}
	}
	return strings.TrimPrefix(version, "v")
}

// byVersion returns the results, with a variant for those that separate runs made
// on different versions of Kubernetes. Added up, they would read as a flake.
func byVersion(results []Result) []Result {
	type cell struct{ scenario, target, region string }
	first, mixed := map[cell]string{}, map[cell]bool{}
	for i := range results {
		r := &results[i]
		if at, version := (cell{r.Scenario, r.Target, r.Region}), r.Kubernetes(); version != "" {
			if first[at] = cmp.Or(first[at], version); first[at] != version {
				mixed[at] = true
			}
		}
	}
	if len(mixed) == 0 {
		return results
	}
	results = slices.Clone(results)
	for i := range results {
		if r := &results[i]; mixed[cell{r.Scenario, r.Target, r.Region}] && r.Kubernetes() != "" {
			variant := Variant{kubernetesKey: r.Kubernetes()}
			maps.Copy(variant, r.Variant)
			r.Variant = variant
		}
	}
	return results
}
