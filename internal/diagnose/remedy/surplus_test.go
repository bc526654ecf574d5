package remedy

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

func TestTheSurplusSparesAWorkingMachineAndItsSet(t *testing.T) {
	object := func(name, owner string, fields map[string]any) *unstructured.Unstructured {
		o := &unstructured.Unstructured{Object: fields}
		o.SetName(name)
		o.SetUID(types.UID(name))
		o.SetOwnerReferences([]metav1.OwnerReference{{UID: types.UID(owner)}})
		return o
	}
	f := fleet{
		sets: []*unstructured.Unstructured{object("old", "deployment", nil), object("new", "deployment", nil), object("other", "another", nil)},
		machines: []*unstructured.Unstructured{
			object("idle", "old", nil), object("stranger", "other", nil),
			object("working", "new", map[string]any{"status": map[string]any{"nodeRef": map[string]any{"name": "node"}}}),
		},
	}
	got := f.describe(object("deployment", "", map[string]any{"spec": map[string]any{"replicas": int64(1)}}))
	if !slices.Equal(got.Surplus, []string{"idle"}) || !slices.Equal(got.SurplusSets, []string{"old"}) {
		t.Errorf("surplus Machines %v and sets %v", got.Surplus, got.SurplusSets)
	}
}
