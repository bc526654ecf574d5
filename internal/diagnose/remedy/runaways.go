package remedy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/inventory"
	"github.com/relapse/relapse/internal/diagnose/survey"
	"github.com/relapse/relapse/internal/kube"
)

// Runaways pauses each MachineSet and MachineDeployment that cannot see what it
// creates. It deletes nothing: which of the Machines carry work is for a person to say.
type Runaways struct {
	Kube *kube.Client
	// Quiet is how long nothing new must appear for a pause to count as working; 3 seconds by default.
	Quiet time.Duration
	// Logf, if set, is told of each change.
	Logf func(format string, args ...any)
}

// Runaway is an object to pause. A MachineDeployment stands for its MachineSets too.
type Runaway struct {
	Kind, Namespace, Name string
	// Surplus names its Machines beyond replicas, sparing first those with a Node and
	// then the oldest. SurplusSets names the MachineSets that own none of the spared.
	Surplus, SurplusSets []string

	uid types.UID
}

func (r Runaway) String() string {
	return fmt.Sprintf("%s %s/%s cannot see what it creates: pause it", r.Kind, r.Namespace, r.Name)
}

// Plan finds the runaways that are not paused, and changes nothing.
func (r Runaways) Plan(ctx context.Context) ([]Runaway, error) {
	fleet, err := r.look(ctx, metav1.NamespaceAll)
	if err != nil {
		return nil, err
	}
	var plan []Runaway
	covered := map[types.UID]bool{}
	for _, o := range slices.Concat(fleet.deployments, fleet.sets) {
		if covered[o.GetUID()] || !fleet.runsAway(o) {
			continue
		}
		plan = append(plan, fleet.describe(o))
		for _, set := range ownedBy(fleet.sets, o) {
			covered[set.GetUID()] = true
		}
	}
	return plan, nil
}

// Apply pauses what the plan names and still runs away, and waits until nothing
// more is created. It returns those it paused, with their surplus as it is then.
func (r Runaways) Apply(ctx context.Context, plan []Runaway) (paused []Runaway, err error) {
	var errs []error
	for _, runaway := range plan {
		stopped, err := r.stop(ctx, runaway)
		if err != nil {
			errs = append(errs, fmt.Errorf("pause %s %s/%s: %w", runaway.Kind, runaway.Namespace, runaway.Name, err))
		} else if stopped != nil {
			paused = append(paused, *stopped)
		}
	}
	return paused, errors.Join(errs...)
}

// stop goes round more than once, since a controller finishes the pass that it has begun.
func (r Runaways) stop(ctx context.Context, runaway Runaway) (stopped *Runaway, err error) {
	quiet := cmp.Or(r.Quiet, 3*time.Second)
	children, since := -1, time.Now()
	err = wait.PollUntilContextTimeout(ctx, quiet/6, 40*quiet, true, func(ctx context.Context) (bool, error) {
		fleet, err := r.look(ctx, runaway.Namespace)
		if err != nil {
			return false, err
		}
		all := slices.Concat(fleet.deployments, fleet.sets)
		i := slices.IndexFunc(all, func(o *unstructured.Unstructured) bool { return o.GetUID() == runaway.uid })
		if i < 0 || stopped == nil && !fleet.runsAway(all[i]) {
			return true, nil
		}
		sets := ownedBy(fleet.sets, all[i])
		for _, o := range append([]*unstructured.Unstructured{all[i]}, sets...) {
			if fleet.runsAway(o) {
				if err := r.pause(ctx, fleet.version, o); err != nil {
					return false, err
				}
				children = -1
			}
		}
		stopped = new(fleet.describe(all[i]))
		if now := len(sets) + len(stopped.Surplus); now != children {
			children, since = now, time.Now()
		}
		return time.Since(since) >= quiet, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		err = errors.New("it goes on creating objects, or something lifts the pause")
	}
	return stopped, err
}

func (r Runaways) pause(ctx context.Context, version string, o *unstructured.Unstructured) error {
	// The UID is the precondition. A resource version would never hold on an object this busy.
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{
		"uid": o.GetUID(), "annotations": map[string]string{hazards.PausedAnnotation: "true"},
	}})
	resource := map[string]string{hazards.MachineSet: "machinesets", hazards.MachineDeployment: "machinedeployments"}[o.GetKind()]
	_, err := r.Kube.Dynamic.Resource(schema.GroupVersionResource{Group: hazards.ClusterAPIGroup, Version: version, Resource: resource}).
		Namespace(o.GetNamespace()).Patch(ctx, o.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err == nil && r.Logf != nil {
		r.Logf("paused %s %s/%s", o.GetKind(), o.GetNamespace(), o.GetName())
	}
	return err
}

// fleet is one look at Cluster API's objects, oldest first.
type fleet struct {
	version                     string
	deployments, sets, machines []*unstructured.Unstructured
	pausedClusters              []string
}

func (r Runaways) look(ctx context.Context, namespace string) (f fleet, err error) {
	if f.version, err = survey.ServedVersion(ctx, r.Kube, hazards.ClusterAPIGroup); err != nil || f.version == "" {
		return f, err
	}
	var clusters []*unstructured.Unstructured
	for resource, into := range map[string]*[]*unstructured.Unstructured{
		"clusters": &clusters, "machinedeployments": &f.deployments, "machinesets": &f.sets, "machines": &f.machines,
	} {
		client := r.Kube.Dynamic.Resource(schema.GroupVersionResource{Group: hazards.ClusterAPIGroup, Version: f.version, Resource: resource})
		for options := (metav1.ListOptions{Limit: 500}); ; {
			page, err := client.Namespace(namespace).List(ctx, options)
			if err != nil {
				return f, fmt.Errorf("list %s: %w", resource, err)
			}
			for i := range page.Items {
				*into = append(*into, &page.Items[i])
			}
			if options.Continue = page.GetContinue(); options.Continue == "" {
				break
			}
		}
		slices.SortStableFunc(*into, func(a, b *unstructured.Unstructured) int {
			return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
		})
	}
	f.pausedClusters = asRead(clusters...).PausedClusters
	return f, nil
}

// asRead puts objects through the reader that relapse check uses.
func asRead(objects ...*unstructured.Unstructured) *inventory.Inventory {
	var inv inventory.Inventory
	for _, o := range objects {
		// What came as JSON goes back to it, and is read again, without fail.
		data, _ := o.MarshalJSON()
		_ = inv.Add("", data)
	}
	return &inv
}

func (f fleet) runsAway(o *unstructured.Unstructured) bool {
	return slices.ContainsFunc(asRead(o).MachineGroups, func(g hazards.MachineGroup) bool {
		return hazards.JudgeSelector(g).Blind() && !g.IsPaused(f.pausedClusters)
	})
}

// describe finds Machines by owner, as they are outside the selector. Deleting
// all that it lists must leave the Machines worth keeping, and the sets that own them.
func (f fleet) describe(o *unstructured.Unstructured) Runaway {
	r := Runaway{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(), uid: o.GetUID()}
	sets := ownedBy(f.sets, o)
	machines := ownedBy(f.machines, append(sets, o)...)
	hasNode := func(m *unstructured.Unstructured) int {
		name, _, _ := unstructured.NestedString(m.Object, "status", "nodeRef", "name")
		return min(len(name), 1)
	}
	slices.SortStableFunc(machines, func(a, b *unstructured.Unstructured) int { return hasNode(b) - hasNode(a) })
	replicas, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
	kept := machines[:min(max(int(replicas), 0), len(machines))]
	for _, m := range machines[len(kept):] {
		r.Surplus = append(r.Surplus, m.GetName())
	}
	for i, set := range sets {
		if len(ownedBy(kept, set)) == 0 && (i > 0 || len(kept) > 0) {
			r.SurplusSets = append(r.SurplusSets, set.GetName())
		}
	}
	return r
}

func ownedBy(objects []*unstructured.Unstructured, owners ...*unstructured.Unstructured) []*unstructured.Unstructured {
	uids := map[types.UID]bool{}
	for _, owner := range owners {
		uids[owner.GetUID()] = true
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool {
		return o.GetDeletionTimestamp() != nil ||
			!slices.ContainsFunc(o.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return uids[ref.UID] })
	})
}
