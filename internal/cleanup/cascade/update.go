package cascade

import (
	"context"
	"errors"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/relapse/relapse/internal/text/nested"
)

// Effect is what controllers do after an update.
type Effect struct {
	// MayGo is in the order of Finder.Delete.
	MayGo []Object
	// NewClaims are the paths of the claims that a StatefulSet will make and, when it is scaled back, delete.
	NewClaims []string
}

// Update works out what a change to an object, or its undo, makes a controller delete.
func (f *Finder) Update(ctx context.Context, before, after map[string]any) (effect Effect, err error) {
	o, err := f.identify(ctx, before)
	if err != nil {
		return effect, err
	}
	if err := f.checkMetadata(ctx, o, after); err != nil {
		return effect, err
	}
	sets := func(field string) bool {
		value := nested.Get(after, "spec", field)
		return value != nil && !reflect.DeepEqual(value, nested.Get(before, "spec", field))
	}
	switch o.Kind.String() {
	case "StatefulSet.apps":
		var was, is appsv1.StatefulSet
		if err = errors.Join(convert(before, &was), convert(after, &is)); err == nil {
			effect.NewClaims, err = f.checkStatefulSetUpdate(ctx, &was, &is)
		}
	case "ConfigMap", "Secret":
		if after["immutable"] == true && before["immutable"] != true {
			err = refuse("%s could not be changed back once it is immutable", o)
		}
	case "PersistentVolume":
		err = checkVolume(o, before, after)
	case "Service":
		var was corev1.Service
		if err = convert(before, &was); err == nil && sets("type") && hasDynamicAddress(&was) {
			err = refuseLoss(o, "the address of its load balancer")
		}
	case "Node":
		effect.MayGo, err = f.evictedByTaints(ctx, before, after)
	case "Job.batch":
		if sets("ttlSecondsAfterFinished") {
			effect.MayGo, err = f.collect(ctx, o)
		}
	}
	isWorkload := o.Kind.Group == "apps" || o.Kind.Group == "batch"
	if err == nil && isWorkload && slices.ContainsFunc([]string{"revisionHistoryLimit", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"}, sets) {
		effect.MayGo, err = f.history(ctx, o)
	}
	return effect, err
}

// checkMetadata refuses what would hand the object itself to the garbage collector.
func (f *Finder) checkMetadata(ctx context.Context, o Object, after map[string]any) error {
	var now metav1.ObjectMeta
	if err := convert(nested.Get(after, "metadata"), &now); err != nil {
		return err
	}
	if what := irreplaceable(o); what != "" && o.DeletionTimestamp != nil && len(now.Finalizers) < len(o.Finalizers) {
		return refuseLoss(o, what)
	}
	if err := f.checkLabels(ctx, o, now.Labels); err != nil {
		return err
	}
	for _, owner := range now.OwnerReferences {
		if o.ownedBy(owner.UID) {
			continue
		}
		if lasts, err := f.outlastsArm(ctx, owner, o.Namespace); err != nil {
			return err
		} else if !lasts {
			return refuse("%s was there before this arm, and would be garbage-collected: its new owner %s/%s does not exist, or goes with the arm", o, owner.Kind, owner.Name)
		}
	}
	return nil
}

func (f *Finder) outlastsArm(ctx context.Context, owner metav1.OwnerReference, namespace string) (bool, error) {
	resource, err := f.Kube.Find(ctx, schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
	if meta.IsNoMatchError(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	found, err := f.Kube.In(resource, namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	ours := f.ours(pathOf(resource.GroupVersionResource, found.GetNamespace(), owner.Name))
	return !ours && found.GetUID() == owner.UID && found.GetDeletionTimestamp() == nil, nil
}

// checkVolume refuses a change after which the volume is both released and to be deleted.
func checkVolume(o Object, before, after map[string]any) error {
	var was, is corev1.PersistentVolume
	if err := errors.Join(convert(before, &was), convert(after, &is)); err != nil {
		return err
	}
	wipes := func(v corev1.PersistentVolume) bool {
		return v.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain
	}
	rebound := !reflect.DeepEqual(was.Spec.ClaimRef, is.Spec.ClaimRef)
	if wipes(is) && (rebound || !wipes(was) && was.Status.Phase != corev1.VolumeBound) {
		return refuseLoss(o, "its data, which its reclaim policy would delete,")
	}
	return nil
}

func (f *Finder) evictedByTaints(ctx context.Context, before, after map[string]any) ([]Object, error) {
	var was, is corev1.Node
	if err := errors.Join(convert(before, &was), convert(after, &is)); err != nil {
		return nil, err
	}
	evicts := slices.ContainsFunc(is.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute &&
			!slices.ContainsFunc(was.Spec.Taints, func(old corev1.Taint) bool { return old.MatchTaint(&taint) && old.Value == taint.Value })
	})
	if !evicts {
		return nil, nil
	}
	return f.barePods(ctx, was.Name)
}

// history lists the old revisions or Jobs that a workload owns, with what they own in turn.
func (f *Finder) history(ctx context.Context, workload Object) (all []Object, _ error) {
	neighbours, err := f.list(ctx, workload.Namespace)
	if err != nil {
		return nil, err
	}
	for _, o := range neighbours {
		if o.ownedBy(workload.UID) && slices.Contains([]string{"ReplicaSet.apps", "ControllerRevision.apps", "Job.batch"}, o.Kind.String()) {
			going, err := f.collect(ctx, o)
			if err != nil {
				return nil, err
			}
			all = append(all, going...)
		}
	}
	return all, nil
}
