package engine

import (
	"context"
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

const onABadRelease = `
control: {kubernetes: {version: 1.32.3}}
fault: [{apply: OTHER}]
expect: [{name: gold, always: {of: SETTINGS, GOLD, for: 100ms}}]
`

func TestAUsersClusterCannotPassForTheControlsVersion(t *testing.T) {
	b := &bench{traits: world.Traits{Shared: true, UserOwned: true}}
	got := b.run(t, onABadRelease)
	want(t, got, reports.Held, "")
	if got.Controlled || len(got.Arms) != 1 || !strings.Contains(strings.Join(got.Notes, ""), "no control arm") {
		t.Errorf("controlled is %t, with %d arms and the notes %q", got.Controlled, len(got.Arms), got.Notes)
	}
	if k, _ := b.engine(t).Kubernetes(b.job(t, onABadRelease+"kubernetes: {version: 1.33.4}"), true); k.Version != "" {
		t.Errorf("the scenario chose %s for a user's cluster", k.Version)
	}
	want(t, b.run(t, onABadRelease+"kubernetes: {featureGates: {A: true}}"), reports.Skipped, "feature gates")
}

func TestAResultStandsOnlyInTheColumnThatItRanIn(t *testing.T) {
	b := &bench{cure: scenario.Cure{Guard: scenario.None}}
	job := b.job(t, onABadRelease)
	job.Kubernetes, job.Variant = "1.33.4", reports.Variant{KubernetesKey: "1.33.4"}
	want(t, b.engine(t).Run(t.Context(), job), reports.Skipped, "cannot run with 1.33.4")
}

func TestEachVariantHasAFolderOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, value := range []string{"a", "A", "a/b", "a b", "../..", strings.Repeat("a", 300), strings.Repeat("a", 301)} {
		name := variantFolder(reports.Variant{"k": value})
		if seen[strings.ToLower(name)] || strings.Contains(name, "/") || len(name) > 120 {
			t.Errorf("%q is in %q", value, name)
		}
		seen[strings.ToLower(name)] = true
	}
}

// oldCluster is a user's cluster, whose version only it can tell.
type oldCluster struct{ *bench }

func (c oldCluster) Provision(ctx context.Context, r world.Request) (*world.World, error) {
	w, err := c.bench.Provision(ctx, r)
	w.Components = []reports.Component{{Name: "kube-apiserver", Version: "v1.29.4-gke.1", Real: true}}
	return w, err
}

func TestAClusterBelowTheMinimumIsSkippedUntouched(t *testing.T) {
	b := &bench{traits: world.Traits{Shared: true, UserOwned: true}}
	e := b.engine(t)
	e.Target = oldCluster{b}
	got := e.Run(t.Context(), b.job(t, onABadRelease+"subject: kube-scheduler\nkubernetes: {minVersion: 1.29.4}"))
	if want(t, got, reports.Held, ""); *got.Subject != (reports.Component{Name: "kube-scheduler", Version: "v1.29.4-gke.1", Real: true}) {
		t.Errorf("the subject is %+v", got.Subject)
	}
	b.opened = func() { t.Error("a world that may write was opened") }
	want(t, e.Run(t.Context(), b.job(t, onABadRelease+"kubernetes: {minVersion: 1.30.0}")), reports.Skipped, "this is 1.29.4-gke.1")
}
