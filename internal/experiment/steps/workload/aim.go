package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// AimAtWorkload labels what a fault should hit to hurt an installed workload most.
// The label is relapse/target, with the arm's namespace as its value.
type AimAtWorkload struct {
	// At is pod, for one pod of each Deployment and StatefulSet; node, for the node that
	// holds the greatest share of any of them; or zone, for the nodes of such a zone.
	At string `json:"at"`
}

// Validate knows the three aims.
func (a *AimAtWorkload) Validate() error {
	if !slices.Contains([]string{"pod", "node", "zone"}, a.At) {
		return yamlfile.InField("at", fmt.Errorf("%q is nothing to aim at; write pod, node or zone", a.At))
	}
	return nil
}

// Plan implements step.Planner.
func (a *AimAtWorkload) Plan(context.Context, *step.Arm) ([]step.Change, error) {
	return []step.Change{{Text: "label the workload's busiest " + a.At, ClusterWide: a.At != "pod"}}, nil
}

// Do names what it has labelled.
func (a *AimAtWorkload) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	pods, err := livePods(ctx, arm)
	if pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !serves(pod) }); err != nil || len(pods) == 0 {
		return nil, cmp.Or(err, errors.New("no workload has a Ready pod; installWorkload comes first"))
	}
	core := arm.Kubernetes().CoreV1()
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, targetLabel, arm.NamespaceName())
	if a.At == "pod" {
		aimed := map[string]bool{}
		return step.Each(pods, func(pod corev1.Pod) ([]string, error) {
			if aimed[controllerOf(pod.ObjectMeta)] {
				return nil, nil
			}
			aimed[controllerOf(pod.ObjectMeta)] = true
			_, err := core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			return []string{"Pod/" + pod.Name}, err
		})
	}
	nodes, err := core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	domains := map[string]string{}
	for _, node := range nodes.Items {
		if domains[node.Name] = node.Name; a.At == "zone" {
			domains[node.Name] = node.Labels[corev1.LabelTopologyZone]
		}
	}
	worst := worstDomain(pods, domains)
	if worst == "" {
		return nil, errors.New("the workload's nodes are in no zone")
	}
	return step.Each(nodes.Items, func(node corev1.Node) ([]string, error) {
		if domains[node.Name] != worst {
			return nil, nil
		}
		_, err := core.Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return []string{"Node/" + node.Name}, err
	})
}

// worstDomain returns the one that holds the greatest share of any controller's pods, so
// that a workload which keeps a pod without it would keep one without any other. Among
// equals it takes the one that has pods of the most controllers. domains has each node's.
func worstDomain(pods []corev1.Pod, domains map[string]string) string {
	total, held := map[string]int{}, map[string]map[string]int{}
	for _, pod := range pods {
		controller, domain := controllerOf(pod.ObjectMeta), domains[pod.Spec.NodeName]
		if held[domain] == nil {
			held[domain] = map[string]int{}
		}
		total[controller]++
		held[domain][controller]++
	}
	share := func(domain string) (greatest float64) {
		for controller, count := range held[domain] {
			greatest = max(greatest, float64(count)/float64(total[controller]))
		}
		return greatest
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(held)), func(a, b string) int {
		return cmp.Or(cmp.Compare(share(a), share(b)), cmp.Compare(len(held[a]), len(held[b])))
	})
}
