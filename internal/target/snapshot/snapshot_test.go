package snapshot_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/relapse/relapse/internal/target/snapshot"
	"github.com/relapse/relapse/internal/testenv/planetest"
)

// mess is what a careless arm might leave, by collection. The last two refuse or
// fail every deletion.
var mess = [][2]string{
	{"/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `
metadata: {name: things.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Thing, plural: things}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`},
	{"/api/v1/namespaces", `metadata: {name: arm}`},
	{"/api/v1/nodes", `metadata: {name: gone, finalizers: [example.com/held]}`},
	{"/api/v1/namespaces/kube-system/configmaps", `metadata: {name: stray}`},
	{"/api/v1/namespaces/arm/pods", `{metadata: {name: stuck}, spec: {nodeName: gone, terminationGracePeriodSeconds: 600, containers: [{name: c, image: i}]}}`},
	{"/apis/example.com/v1/namespaces/arm/things", `{apiVersion: example.com/v1, kind: Thing, metadata: {name: held, finalizers: [example.com/held]}}`},
	{"/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies", `
metadata: {name: keep-all}
spec:
  matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [DELETE]}]}
  validations: [{expression: "false"}]`},
	{"/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings", `{metadata: {name: keep-all}, spec: {policyName: keep-all, validationActions: [Deny]}}`},
	{"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", `
metadata: {name: down}
webhooks:
  - name: down.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: arm, name: none}}
    rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [DELETE, UPDATE]}]`},
}

func TestRestore(t *testing.T) {
	client := planetest.Start(t).Kube
	api := client.Typed.Discovery().RESTClient()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	retry := func(try func() error) {
		t.Helper()
		for err := try(); err != nil; err = try() {
			if time.Sleep(50 * time.Millisecond); ctx.Err() != nil {
				t.Fatal(err)
			}
		}
	}
	// A control plane that has just started is still filling in its own roles.
	var before *snapshot.Snapshot
	retry(func() (err error) {
		if before, err = snapshot.Take(ctx, client); err != nil {
			return err
		}
		time.Sleep(500 * time.Millisecond)
		return before.Restore(ctx)
	})

	var paths []string
	for _, item := range mess {
		var object struct{ Metadata struct{ Name string } }
		body, err := yaml.YAMLToJSON([]byte(item[1]))
		if err = errors.Join(err, yaml.Unmarshal(body, &object)); err != nil {
			t.Fatal(err)
		}
		retry(func() error { return api.Post().AbsPath(item[0]).Body(body).Do(ctx).Error() })
		paths = append(paths, item[0]+"/"+object.Metadata.Name)
	}
	if err := before.Restore(ctx); err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		if api.Get().AbsPath(path).Do(ctx).Error() == nil {
			t.Errorf("%s is left", path)
		}
	}

	err := errors.Join(
		api.Patch(types.MergePatchType).AbsPath("/api/v1/namespaces/default").Body([]byte(`{"metadata":{"labels":{"a":"b"}}}`)).Do(ctx).Error(),
		api.Delete().AbsPath("/apis/rbac.authorization.k8s.io/v1/clusterroles/system:heapster").Do(ctx).Error(),
	)
	if err != nil {
		t.Fatal(err)
	}
	if err := before.Restore(ctx); !errors.Is(err, snapshot.ErrChanged) || !strings.HasSuffix(err.Error(), ": ClusterRole system:heapster, Namespace default") {
		t.Errorf("got %v", err)
	}
}
