package cascade

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// The claims of a StatefulSet are found by name, since its controller adds
// their owner references only just before they are to go.

func retention(set *appsv1.StatefulSet) (whenDeleted, whenScaled bool) {
	policy := ptr.Deref(set.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	const deletes = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	return policy.WhenDeleted == deletes, policy.WhenScaled == deletes
}

// ordinals returns the first ordinal of the set's pods, and the one after the last.
func ordinals(set *appsv1.StatefulSet) (start, end int) {
	start = int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	return start, start + int(ptr.Deref(set.Spec.Replicas, 1))
}

func hasOrdinal(set *appsv1.StatefulSet, ordinal int) bool {
	start, end := ordinals(set)
	return start <= ordinal && ordinal < end
}

// ordinalOf returns the ordinal of the pod that a claim was made for, if it is one of the set's.
func ordinalOf(set *appsv1.StatefulSet, claim string) (int, bool) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		suffix, named := strings.CutPrefix(claim, template.Name+"-"+set.Name+"-")
		if ordinal, err := strconv.Atoi(suffix); named && err == nil {
			return ordinal, true
		}
	}
	return 0, false
}

// refuseClaims refuses if the set has a claim that is not ours, for an ordinal that is at risk.
func (f *Finder) refuseClaims(ctx context.Context, set *appsv1.StatefulSet, field string, atRisk func(ordinal int) bool) error {
	if len(set.Spec.VolumeClaimTemplates) == 0 {
		return nil
	}
	claims, err := f.listKind(ctx, coreKind("persistentvolumeclaims", "PersistentVolumeClaim"), set.Namespace, "")
	for _, claim := range claims {
		if ordinal, ok := ordinalOf(set, claim.Name); ok && atRisk(ordinal) && !f.ours(claim.Path) {
			return fmt.Errorf("StatefulSet/%s has persistentVolumeClaimRetentionPolicy.%s: Delete; %w", set.Name, field, refuseLoss(claim, "its data"))
		}
	}
	return err
}

func (f *Finder) checkStatefulSetDeletion(ctx context.Context, o Object) error {
	set, err := f.Kube.Typed.AppsV1().StatefulSets(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if whenDeleted, _ := retention(set); !whenDeleted {
		return nil
	}
	return f.refuseClaims(ctx, set, "whenDeleted", func(int) bool { return true })
}

// checkStatefulSetUpdate looks at the undo too, which scales down what the change scales up.
func (f *Finder) checkStatefulSetUpdate(ctx context.Context, before, after *appsv1.StatefulSet) (newClaims []string, _ error) {
	_, deleted := retention(before)
	_, deletes := retention(after)
	start, end := ordinals(after)
	if oldStart, oldEnd := ordinals(before); !deleted && !deletes || deleted == deletes && start == oldStart && end == oldEnd {
		return nil, nil
	}
	err := f.refuseClaims(ctx, after, "whenScaled", func(ordinal int) bool {
		was, is := hasOrdinal(before, ordinal), hasOrdinal(after, ordinal)
		return is && !was || deletes && was && !is
	})
	if err != nil {
		return nil, err
	}
	// A mistyped count of replicas must not fill the memory.
	for ordinal := start; ordinal < min(end, start+10_000); ordinal++ {
		for _, template := range after.Spec.VolumeClaimTemplates {
			if name := fmt.Sprintf("%s-%s-%d", template.Name, after.Name, ordinal); !hasOrdinal(before, ordinal) {
				newClaims = append(newClaims, pathOf(coreKind("persistentvolumeclaims", "").resource, after.Namespace, name))
			}
		}
	}
	return newClaims, nil
}
