package admission

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/internal/testenv/steptest"
)

var plane *controlplane.Plane

func TestMain(m *testing.M) { planetest.Main(m, &plane) }

// secrets is the start of a webhook over the Secrets of the test's namespace.
const secrets = `serveWebhook:
  name: $NS
  rules: [{operations: [CREATE, DELETE], resources: [secrets]}]
  namespaceSelector: kubernetes.io/metadata.name=$NS
  `

// try makes a dry run of a Secret, and says how it went.
func try(t *testing.T, arm *steptest.Arm, labels map[string]string) string {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: labels}}
	secret, err := arm.Kubernetes().CoreV1().Secrets(arm.NS).Create(t.Context(), secret, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint("admitted ", secret.Annotations)
}

func await(t *testing.T, arm *steptest.Arm, want string) {
	t.Helper()
	arm.Await("a Secret gets: "+want, func() bool { return strings.Contains(try(t, arm, nil), want) })
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestDenyAndSelector(t *testing.T) {
	arm := steptest.New(t, plane, Kinds())
	arm.Do(secrets + `selector: tier!=exempt
  deny: "object == null ? oldObject.metadata.name == 'precious' : !has(object.metadata.labels) || !('team' in object.metadata.labels)"
  message: not so`)
	await(t, arm, "denied the request: not so")
	expect(t, try(t, arm, map[string]string{"team": "a"}), "admitted")
	expect(t, try(t, arm, map[string]string{"tier": "exempt"}), "admitted")

	client := arm.Kubernetes().CoreV1().Secrets(arm.NS)
	if _, err := client.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "precious", Labels: map[string]string{"team": "a"}}}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	expect(t, fmt.Sprint(client.Delete(t.Context(), "precious", metav1.DeleteOptions{})), "not so")
}

func TestFailingCELEndsTheArmEvenUnderIgnore(t *testing.T) {
	arm := steptest.New(t, plane, Kinds())
	arm.Do(secrets + "failurePolicy: Ignore\n  deny: object.missing == 1")
	arm.Await("the arm fails", func() bool { try(t, arm, nil); return arm.Noted("FAIL: the webhook " + arm.NS) })
}

func TestFailurePolicyDecidesWhileDownOrSlow(t *testing.T) {
	for policy, unanswered := range map[string]string{"Fail": "failed calling webhook", "Ignore": "admitted map[]"} {
		t.Run(policy, func(t *testing.T) {
			arm := steptest.New(t, plane, Kinds())
			arm.Do(secrets + "merge: {metadata: {annotations: {seen: 'yes'}}}\n  timeout: 1s\n  failurePolicy: " + policy)
			await(t, arm, "seen:yes")
			for _, fault := range []string{"stopWebhook: {name: $NS}", "slowWebhook: {name: $NS, delay: 1h}"} {
				if first, second := arm.Do(fault), arm.Do(fault); len(first) != 1 || len(second) != 0 {
					t.Errorf("%s changed %v, then %v", fault, first, second)
				}
				expect(t, try(t, arm, nil), unanswered)
				arm.Do("restoreWebhook: {name: $NS}")
				await(t, arm, "seen:yes")
			}
		})
	}
}

func TestServingAgainReplacesAndRemovalOpens(t *testing.T) {
	arm := steptest.New(t, plane, Kinds())
	arm.Do(secrets + "deny: 'true'")
	await(t, arm, "denied")
	arm.Do(secrets + "merge: {metadata: {annotations: {seen: 'yes'}}}")
	await(t, arm, "seen:yes")

	if got := arm.Do("removeWebhook: {name: $NS}"); !slices.Equal(got, []string{"MutatingWebhookConfiguration/" + arm.NS}) {
		t.Errorf("removed %v", got)
	}
	await(t, arm, "admitted map[]")
	if got := arm.Do("removeWebhook: {name: $NS}"); len(got) != 0 {
		t.Errorf("removed %v a second time", got)
	}
}

func TestTheEndOfTheArmUnregisters(t *testing.T) {
	arm := steptest.New(t, plane, Kinds())
	arm.Do(secrets + "deny: 'true'")
	await(t, arm, "denied")
	if err := step.End(t.Context(), arm.Arm); err != nil {
		t.Fatal(err)
	}
	await(t, arm, "admitted")
}

func TestErrorsGiveTheWayOut(t *testing.T) {
	arm := steptest.New(t, plane, Kinds())
	_, err := arm.Try("stopWebhook: {name: other}")
	expect(t, fmt.Sprint(err), `no earlier serveWebhook step is named "other"`)
	_, err = arm.Try(secrets + "backedBy: {deployment: absent}")
	expect(t, fmt.Sprint(err), `"absent" not found`)
	arm.World.Listen = nil
	_, err = arm.Try(secrets)
	expect(t, fmt.Sprint(err), "add host-webhooks")
}

func TestBackedWebhookNeedsItsJobAndItsPod(t *testing.T) {
	arm, ctx := steptest.New(t, plane, Kinds()), t.Context()
	template := func(app string, restart corev1.RestartPolicy) corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
			Spec:       corev1.PodSpec{RestartPolicy: restart, Containers: []corev1.Container{{Name: "c", Image: "i"}}},
		}
	}
	if _, err := arm.Kubernetes().AppsV1().Deployments(arm.NS).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "server"},
		Spec:       appsv1.DeploymentSpec{Selector: metav1.SetAsLabelSelector(map[string]string{"app": "server"}), Template: template("server", "")},
	}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	if _, err := arm.Kubernetes().BatchV1().Jobs(arm.NS).Create(ctx, &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "cert"}, Spec: batchv1.JobSpec{Template: template("cert", corev1.RestartPolicyNever)},
	}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	report := func(app, status string) {
		pods := arm.Kubernetes().CoreV1().Pods(arm.NS)
		arm.Await("the pod of "+app+" takes its status", func() bool {
			list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: "app=" + app})
			if err != nil || len(list.Items) == 0 {
				return false
			}
			_, err = pods.Patch(ctx, list.Items[0].Name, types.StrategicMergePatchType, []byte(`{"status":`+status+`}`), metav1.PatchOptions{}, "status")
			return err == nil
		})
	}

	report("server", `{"conditions":[{"type":"Ready","status":"True"}]}`)
	arm.Do(secrets + "backedBy: {deployment: server, jobs: [cert]}\n  deny: 'true'")
	await(t, arm, "failed calling webhook")
	report("cert", `{"phase":"Succeeded"}`)
	await(t, arm, "denied the request")
	report("server", `{"conditions":[{"type":"Ready","status":"False"}]}`)
	expect(t, try(t, arm, nil), "failed calling webhook")
}
