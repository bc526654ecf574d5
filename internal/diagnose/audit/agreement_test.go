package audit_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/relapse/relapse/internal/diagnose/audit"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/inventory"
	"github.com/relapse/relapse/internal/testenv/capitest"
)

var (
	seed        = flag.Uint64("agreement.seed", 1, "the seed of the generated selectors")
	capiVersion = flag.String("agreement.capi", "v1.13.6", "the release of Cluster API to agree with")
)

// The policy judges by dry run, which is cheap. The controller has to be watched.
const (
	forPolicy     = 150
	forController = 20
)

// fate is what becomes of an object that asks for one Machine.
type fate string

const (
	settles  fate = "settles at one Machine"
	runsAway fate = "runs away"
	idles    fate = "makes no Machine"
)

type candidate struct {
	*unstructured.Unstructured
	// wrongHash marks the one mistake that the policy cannot see, as CEL has no such hash.
	wrongHash bool
}

// generate makes an object whose template meets its selector, as Cluster API's own webhook demands.
func generate(r *rand.Rand, index int) candidate {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	kind, name := pick(hazards.MachineSet, hazards.MachineSet, hazards.MachineDeployment), fmt.Sprint("pool-", index)
	if kind == hazards.MachineSet && r.IntN(3) == 0 {
		name += strings.Repeat("x", 62+r.IntN(4)-len(name)) // around the longest label value
	}
	const otherHash = "hash_AAAAAA_z"
	choices := map[string][]string{
		hazards.SetNameLabel:        {hazards.LabelValue(name), hazards.LabelValue(name), name[:min(len(name), 63)], "other", otherHash},
		hazards.DeploymentNameLabel: {hazards.LabelValue(name), "owner", "other"},
		hazards.ClusterNameLabel:    {capitest.Cluster, capitest.Cluster, "other"},
		"machine-template-hash":     {"1"},
	}
	// A label of its own keeps a candidate from seeing the Machines of others.
	selector := metav1.LabelSelector{MatchLabels: map[string]string{"case": fmt.Sprint(index)}}
	template := map[string]string{"case": fmt.Sprint(index)}
	var c candidate
	for _, key := range []string{hazards.SetNameLabel, hazards.DeploymentNameLabel, hazards.ClusterNameLabel, "machine-template-hash"} {
		if r.IntN(5) > 1 || key == "machine-template-hash" && r.IntN(3) > 0 {
			continue
		}
		value := pick(choices[key]...)
		template[key] = value
		term := metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}}
		switch r.IntN(20) {
		case 0, 1, 2:
		case 3:
			term.Values = append(term.Values, "spare")
		case 4:
			term.Operator, term.Values = metav1.LabelSelectorOpExists, nil
		case 5:
			term.Operator, template[key] = metav1.LabelSelectorOpNotIn, "spare"
		case 6:
			term.Operator, term.Values = metav1.LabelSelectorOpDoesNotExist, nil
			delete(template, key)
		default:
			selector.MatchLabels[key], term.Key = value, ""
		}
		if term.Key != "" {
			selector.MatchExpressions = append(selector.MatchExpressions, term)
		}
		if key == hazards.SetNameLabel && len(name) > 63 {
			c.wrongHash = value == otherHash
		}
	}
	if r.IntN(6) == 0 {
		selector, c.wrongHash = metav1.LabelSelector{}, false
	}
	c.Unstructured = capitest.Group(kind, name, selector, template)
	if owner := pick("", "owner", "none", "none"); kind == hazards.MachineSet && owner != "none" {
		c.SetLabels(map[string]string{hazards.DeploymentNameLabel: owner})
	}
	if r.IntN(10) == 0 {
		c.SetName("")
		c.SetGenerateName(fmt.Sprint("pool-", index, "-"))
		c.wrongHash = false
	}
	return c
}

// byRule gives the severity of the rule's finding on the manifest, and the fate that it foretells.
func byRule(t *testing.T, c candidate) (audit.Severity, fate) {
	var inv inventory.Inventory
	data, _ := c.MarshalJSON()
	if err := inv.Add("candidate", data); err != nil {
		t.Fatal(err)
	}
	report := audit.Run(&inv, nil)
	switch {
	case report.Judged[audit.CAPISelector] != 1:
		t.Fatalf("the rule did not judge %s", data)
	case len(report.Findings) == 0:
		return "", settles
	case !strings.Contains(report.Findings[0].Message, "other than key=value"):
		return report.Findings[0].Severity, runsAway
	case c.GetKind() == hazards.MachineSet && *capiVersion != "v1.8.4":
		return report.Findings[0].Severity, runsAway
	}
	return report.Findings[0].Severity, idles
}

func (c candidate) String() string {
	selector, _, _ := unstructured.NestedMap(c.Object, "spec", "selector")
	return fmt.Sprintf("seed %d: %s %s%s, labels %v, selector %v", *seed, c.GetKind(), c.GetName(), c.GetGenerateName(), c.GetLabels(), selector)
}

// TestRulePolicyAndControllerAgree holds capi-selector against the policy that
// the catalog ships and against the real controller, on a real API server.
func TestRulePolicyAndControllerAgree(t *testing.T) {
	cluster := capitest.Start(t, *capiVersion)
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	var candidates []candidate
	r := rand.New(rand.NewPCG(*seed, 0))
	for i := 0; len(candidates) < forPolicy; i++ {
		c := generate(r, i)
		if _, err := cluster.Objects(c.GetKind()).Create(t.Context(), c.Unstructured, dryRun); err == nil {
			candidates = append(candidates, c)
		} else if i > 2*forPolicy {
			t.Fatalf("Cluster API refuses most of what is generated: %v", err)
		}
	}

	seen := map[fate]int{}
	// v1.13 does nothing for a MachineSet whose deployment-name names no MachineDeployment.
	owner := capitest.Group(hazards.MachineDeployment, "owner", metav1.LabelSelector{}, nil)
	owner.SetAnnotations(map[string]string{hazards.PausedAnnotation: ""})
	if _, err := cluster.Objects(hazards.MachineDeployment).Create(t.Context(), owner, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	watched := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool {
		name, labelled := c.GetLabels()[hazards.DeploymentNameLabel]
		return labelled && name == ""
	})[:forController]
	for i, got := range watch(t, cluster, watched) {
		// v1.8.4 may go on making MachineSets for a selector that then gets no Machine.
		if _, want := byRule(t, watched[i]); got != want && (want != idles || got != runsAway) {
			t.Errorf("the rule says that it %s, and it %s: %v", want, got, watched[i])
		}
		seen[got]++
	}
	t.Log(seen)
	if seen[settles] == 0 || seen[runsAway] == 0 {
		t.Errorf("the candidates were too much alike: %v", seen)
	}

	cluster.Apply(t, "../../../scenarios/catalog/capi-set-name-selector/policy.yaml")
	denied := func(o *unstructured.Unstructured) bool {
		// Admission comes before the discovery that the object exists.
		_, err := cluster.Objects(o.GetKind()).Create(t.Context(), o, dryRun)
		return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy")
	}
	wrong := map[string]string{hazards.SetNameLabel: "other"}
	if err := wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return denied(capitest.Group(hazards.MachineSet, "probe", metav1.LabelSelector{MatchLabels: wrong}, wrong)), nil
	}); err != nil {
		t.Fatalf("the policy never took effect: %v", err)
	}
	for _, c := range candidates {
		severity, _ := byRule(t, c)
		if got := denied(c.Unstructured); got != (severity == audit.Error) && (got || !c.wrongHash) {
			t.Errorf("the rule's finding is %q, and the policy's denial %v: %v", severity, got, c)
		}
	}
}

// watch creates the candidates, stops each one that runs away, and returns
// their fates once nothing has changed for a while.
func watch(t *testing.T, cluster capitest.Management, candidates []candidate) []fate {
	fates := make([]fate, len(candidates))
	created := make([]*unstructured.Unstructured, len(candidates))
	for i, c := range candidates {
		var err error
		if created[i], err = cluster.Objects(c.GetKind()).Create(t.Context(), c.Unstructured, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	last, changed := "", time.Now()
	err := wait.PollUntilContextTimeout(t.Context(), 500*time.Millisecond, 3*time.Minute, false, func(ctx context.Context) (bool, error) {
		sets, machines := cluster.List(t, hazards.MachineSet), cluster.List(t, "Machine")
		pending := false
		for i, o := range created {
			own, _, _ := unstructured.NestedString(o.Object, "spec", "template", "metadata", "labels", "case")
			ownSets := slices.DeleteFunc(slices.Clone(sets), func(set unstructured.Unstructured) bool {
				label, _, _ := unstructured.NestedString(set.Object, "spec", "template", "metadata", "labels", "case")
				return label != own
			})
			made := len(slices.DeleteFunc(slices.Clone(machines), func(m unstructured.Unstructured) bool { return m.GetLabels()["case"] != own }))
			switch {
			case made > 2 || len(ownSets) > 2:
				fates[i] = runsAway
				for _, runaway := range append(ownSets, *o) {
					if _, paused := runaway.GetAnnotations()[hazards.PausedAnnotation]; !paused {
						patch := []byte(`{"metadata": {"annotations": {"` + hazards.PausedAnnotation + `": ""}}}`)
						if _, err := cluster.Objects(runaway.GetKind()).Patch(ctx, runaway.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
							return false, err
						}
					}
				}
				o.SetAnnotations(map[string]string{hazards.PausedAnnotation: ""})
			case made == 0:
				fates[i] = idles
			default:
				fates[i] = settles
			}
			// A slow machine gets time to bear the rule out. Whether it does is the caller's question.
			_, foretold := byRule(t, candidates[i])
			pending = pending || fates[i] != foretold && fates[i] != runsAway
		}
		if now := fmt.Sprint(fates, len(sets), len(machines)); now != last {
			last, changed = now, time.Now()
		}
		return time.Since(changed) > 4*time.Second && (!pending || time.Since(changed) > 30*time.Second), nil
	})
	if err != nil {
		t.Fatalf("the controller never came to rest: %v", err)
	}
	return fates
}
