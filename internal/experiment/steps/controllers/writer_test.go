package controllers

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/internal/testenv/steptest"
)

const onSettings = "startWriter:\n  name: rival\n  every: 10ms\n  of: {apiVersion: v1, kind: ConfigMap, selector: app=a}\n  "

type settings struct {
	t    *testing.T
	arm  *steptest.Arm
	name string
}

func newSettings(t *testing.T, arm *steptest.Arm, name string, data map[string]string) settings {
	must(arm.Kubernetes().CoreV1().ConfigMaps(arm.NS).Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": "a"}}, Data: data,
	}, metav1.CreateOptions{}))
	return settings{t, arm, name}
}

func (s settings) String() string {
	object, err := s.arm.Kubernetes().CoreV1().ConfigMaps(s.arm.NS).Get(s.t.Context(), s.name, metav1.GetOptions{})
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(object.Data)
}

func (s settings) patch(data string, dryRun ...string) error {
	_, err := s.arm.Kubernetes().CoreV1().ConfigMaps(s.arm.NS).Patch(s.t.Context(), s.name, types.MergePatchType, []byte(`{"data":`+data+`}`), metav1.PatchOptions{DryRun: dryRun})
	return err
}

func (s settings) set(data string) {
	s.t.Helper()
	if err := s.patch(data); err != nil {
		s.t.Fatal(err)
	}
}

func (s settings) await(want string) {
	s.t.Helper()
	s.arm.Await(s.name+" holds "+want, func() bool { return s.String() == want })
}

func TestWriterReassertsExceptWhereOptedOut(t *testing.T) {
	arm := newArm(t)
	exempt, fought := newSettings(t, arm, "exempt", map[string]string{"off": "1"}), newSettings(t, arm, "fought", map[string]string{"v": "ours"})
	if changed := arm.Do(onSettings + "merge: {data: {v: theirs}}\n  unless: \"'off' in object.data\""); len(changed) != 1 || fought.String() != "map[v:theirs]" {
		t.Fatalf("after the step, changed = %v and the object holds %s", changed, fought)
	}
	fought.set(`{"v":"ours"}`)
	fought.await("map[v:theirs]")
	if _, err := arm.Try(onSettings + "merge: {data: {}}"); !strings.Contains(fmt.Sprint(err), "stopWriter first") {
		t.Errorf("a second writer of one name: %v", err)
	}
	arm.Do("stopWriter: {name: rival}")
	if !arm.Noted("the writer rival ends") || exempt.String() != "map[off:1]" {
		t.Errorf("the writer must have ended and left the exempt object alone; it holds %s", exempt)
	}
}

func TestWriterWithNothingSelectedDoesNotLand(t *testing.T) {
	if changed := newArm(t).Do(onSettings + "merge: {data: {v: theirs}}"); len(changed) != 0 {
		t.Errorf("changed %v", changed)
	}
}

func TestWriterMakesItsObjectAgain(t *testing.T) {
	arm := newArm(t)
	arm.Do("startWriter: {name: gitops, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: synced}, data: {v: git}}}")
	if err := arm.Kubernetes().CoreV1().ConfigMaps(arm.NS).Delete(t.Context(), "synced", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	synced := settings{t, arm, "synced"}
	synced.await("map[v:git]")
	synced.set(`{"v":"edited","more":"kept"}`)
	synced.await("map[more:kept v:git]")
}

const staleWriter = onSettings + "stale: true\n  merge: {data: {v: theirs}}\n  unless: \"!('go' in object.data) && !('v' in object.data)\""

func TestStaleWriterUndoesOnceWhatChangedSinceItsRead(t *testing.T) {
	arm := newArm(t)
	s := newSettings(t, arm, "s", map[string]string{"old": "1"})
	arm.Do(staleWriter)
	s.set(`{"old":null,"go":"1"}`)
	s.await("map[old:1 v:theirs]")
	s.set(`{"old":null,"v":"ours"}`)
	s.await("map[v:theirs]")
}

func TestRefusedStaleWriterReadsAgain(t *testing.T) {
	arm := newArm(t)
	s := newSettings(t, arm, "s", map[string]string{"old": "1"})
	arm.Do(`serveWebhook:
  name: $NS
  rules: [{operations: [UPDATE], resources: [configmaps]}]
  selector: app=a
  deny: "'old' in object.data"`)
	arm.Await("the webhook is live", func() bool { return s.patch(`{"x":"1"}`, metav1.DryRunAll) != nil })
	arm.Do(staleWriter)
	s.set(`{"old":null,"go":"1"}`)
	s.await("map[go:1 v:theirs]")
	if !arm.Noted("denied the request") {
		t.Error("the refusal is not among the arm's events")
	}
}

func TestWriterWhoseCELFailsEndsTheArm(t *testing.T) {
	arm := newArm(t)
	arm.Do(onSettings + "merge: {data: {v: theirs}}\n  unless: object.missing")
	newSettings(t, arm, "late", nil)
	arm.Await("the arm fails", func() bool { return arm.Noted("FAIL: the writer rival: unless, on late") })
}
