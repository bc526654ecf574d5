package remedy_test

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/remedy"
	"github.com/relapse/relapse/internal/testenv/capitest"
)

func TestRunawaysArePausedAndTheSoundAreNot(t *testing.T) {
	ctx, cluster := t.Context(), capitest.Start(t, "v1.13.6")
	for _, g := range []struct{ kind, name, selects string }{
		{hazards.MachineSet, "sound", "sound"}, {hazards.MachineSet, "set", "wrong"}, {hazards.MachineDeployment, "deployment", "wrong-too"},
	} {
		labels := map[string]string{hazards.SetNameLabel: g.selects}
		if _, err := cluster.Objects(g.kind).Create(ctx, capitest.Group(g.kind, g.name, metav1.LabelSelector{MatchLabels: labels}, labels), metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	runaways := remedy.Runaways{Kube: cluster.Kube}
	var plan []remedy.Runaway
	if err := wait.PollUntilContextTimeout(ctx, 300*time.Millisecond, 2*time.Minute, true, func(context.Context) (_ bool, err error) {
		plan, err = runaways.Plan(ctx)
		return len(plan) == 2 && len(plan[0].Surplus) > 0 && len(plan[1].Surplus) > 0, err
	}); err != nil {
		t.Fatalf("plan %+v: %v", plan, err)
	}

	paused, err := runaways.Apply(ctx, plan)
	if err != nil || len(paused) != 2 {
		t.Fatalf("paused %+v: %v", paused, err)
	}
	if machines, surplus := len(cluster.List(t, "Machine")), len(paused[0].Surplus)+len(paused[1].Surplus); machines != surplus+3 {
		t.Errorf("%d Machines, of which %d are listed as surplus; want all but 3", machines, surplus)
	}
	for _, o := range append(cluster.List(t, hazards.MachineSet), cluster.List(t, hazards.MachineDeployment)...) {
		if _, is := o.GetAnnotations()[hazards.PausedAnnotation]; is != (o.GetName() != "sound") {
			t.Errorf("%s %s: paused is %v", o.GetKind(), o.GetName(), is)
		}
	}
	if again, err := runaways.Apply(ctx, plan); err != nil || len(again) > 0 {
		t.Errorf("a stale plan paused %+v: %v", again, err)
	}
}
