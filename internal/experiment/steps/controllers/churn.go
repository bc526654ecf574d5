package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// ChurnPods deletes pods one at a time, and waits for their owner to replace each. The
// seed picks each pod by its position in name order, so with a StatefulSet both arms
// delete the same pods. A replacement that does not come in time fails the step with
// the code Timeout.
type ChurnPods struct {
	// Selector is a label selector for the pods.
	Selector string `json:"selector"`
	// Namespace holds the pods. The default is the arm's.
	Namespace string `json:"namespace,omitempty"`
	// Times is how many pods to delete. The default is 1.
	Times int `json:"times,omitempty"`
	// Move cordons the pod's node meanwhile, so that the replacement lands on another.
	Move bool `json:"move,omitempty"`
	// Until is the state that a replacement must reach before the next deletion: Ready
	// (the default), Scheduled or Created.
	Until string `json:"until,omitempty"`
	// Within is how long one replacement may take. The default is pod-ready.
	Within world.Duration `json:"within,omitempty"`
}

// Validate rejects an empty selector, which would match every pod, and invalid or conflicting options.
func (c *ChurnPods) Validate() error {
	if selector, err := labels.Parse(c.Selector); err != nil || selector.Empty() {
		return yamlfile.InField("selector", fmt.Errorf("%q is not a label selector, such as app=web", c.Selector))
	}
	switch {
	case c.Times < 0:
		return yamlfile.InField("times", errors.New("cannot be negative"))
	case !slices.Contains([]string{"", "Ready", "Scheduled", "Created"}, c.Until):
		return yamlfile.InField("until", fmt.Errorf("%q is not one of Ready, Scheduled and Created", c.Until))
	case c.Move && c.Until == "Created":
		return yamlfile.InField("until", errors.New("move needs until to be Scheduled or Ready, so that the node stays cordoned until the replacement is placed"))
	}
	return nil
}

// Plan reports a cluster-wide change if the step cordons nodes or uses another namespace.
func (c *ChurnPods) Plan(_ context.Context, arm *step.Arm) ([]step.Change, error) {
	change := step.Change{Text: "delete pods with " + c.Selector}
	if c.Namespace != "" && c.Namespace != arm.NamespaceName() {
		change.Text, change.ClusterWide = change.Text+" in "+c.Namespace, true
	}
	if c.Move {
		change.Text, change.ClusterWide = change.Text+", and cordon their nodes meanwhile", true
	}
	return []step.Change{change}, nil
}

// Do names each pod that it deleted.
func (c *ChurnPods) Do(ctx context.Context, arm *step.Arm) (changed []string, err error) {
	random := rand.New(rand.NewPCG(uint64(arm.Seed()), 0))
	for range max(c.Times, 1) {
		pods, err := c.live(ctx, arm)
		if err != nil {
			return changed, err
		} else if len(pods) == 0 {
			arm.SelectedNothing("Pod with " + c.Selector)
			return changed, nil
		}
		victim := pods[random.IntN(len(pods))]
		if err := c.replace(ctx, arm, victim, pods); err != nil {
			return changed, fmt.Errorf("replace Pod/%s: %w", victim.Name, err)
		}
		changed = append(changed, "Pod/"+victim.Name)
	}
	return changed, nil
}

// live lists the selected pods that have not ended and are not being deleted.
func (c *ChurnPods) live(ctx context.Context, arm *step.Arm) ([]corev1.Pod, error) {
	list, err := arm.Kubernetes().CoreV1().Pods(cmp.Or(c.Namespace, arm.NamespaceName())).List(ctx, metav1.ListOptions{LabelSelector: c.Selector})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(p corev1.Pod) bool {
		return p.DeletionTimestamp != nil || p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
	}), nil
}

func (c *ChurnPods) replace(ctx context.Context, arm *step.Arm, victim corev1.Pod, before []corev1.Pod) (err error) {
	if c.Move && victim.Spec.NodeName != "" {
		uncordon, cordonErr := cordon(ctx, arm, victim.Spec.NodeName)
		if cordonErr != nil {
			return cordonErr
		}
		defer func() { err = errors.Join(err, uncordon()) }()
	}
	if err := arm.Kubernetes().CoreV1().Pods(victim.Namespace).Delete(ctx, victim.Name, *metav1.NewPreconditionDeleteOptions(string(victim.UID))); err != nil {
		return err
	}
	within, until := arm.Duration(c.Within.Or(world.PodReady)), cmp.Or(c.Until, "Ready")
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, within, true, func(context.Context) (bool, error) {
		pods, err := c.live(ctx, arm)
		return slices.ContainsFunc(pods, func(p corev1.Pod) bool {
			isNew := !slices.ContainsFunc(before, func(old corev1.Pod) bool { return old.UID == p.UID })
			return isNew && (until == "Created" || until == "Scheduled" && p.Spec.NodeName != "" || podutils.IsPodReady(&p))
		}), err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return &observe.UnmetError{After: within, Saw: fmt.Sprintf("no new pod with %s that was %s", c.Selector, until)}
	}
	return err
}

// cordon cordons a node and returns a function that undoes it. A node that was already
// cordoned stays so.
func cordon(ctx context.Context, arm *step.Arm, name string) (func() error, error) {
	nodes := arm.Kubernetes().CoreV1().Nodes()
	set := func(ctx context.Context, unschedulable bool) error {
		_, err := nodes.Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, unschedulable), metav1.PatchOptions{})
		return err
	}
	node, err := nodes.Get(ctx, name, metav1.GetOptions{})
	if err != nil || node.Spec.Unschedulable {
		return func() error { return nil }, err
	}
	return func() error { return set(context.WithoutCancel(ctx), false) }, set(ctx, true)
}
