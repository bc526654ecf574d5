package shared

import (
	"context"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/testenv/planetest"
)

func TestALeaseIsTakenFromTheDeadAndNoticedWhenLost(t *testing.T) {
	t.Setenv("RELAPSE_STATE", t.TempDir())
	ctx, plane := t.Context(), planetest.Start(t)
	leases := plane.Kube.Typed.CoordinationV1().Leases(metav1.NamespaceDefault)
	holdElsewhere := func(run string) {
		_ = leases.Delete(ctx, leaseName, metav1.DeleteOptions{})
		if _, err := leases.Create(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: leaseName, Annotations: map[string]string{journal.RunAnnotation: run + "/x"}},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &run, LeaseDurationSeconds: new(int32(1))},
		}, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	var said []string
	c := &Cluster{
		Config:     world.Config{RunID: "ours", TimeScale: 1, Status: func(text string) { said = append(said, text) }},
		Journal:    journal.New(ctx, "ours"),
		Site:       journal.Site{Kube: plane.Kube, Managed: true},
		Kubeconfig: func(context.Context) ([]byte, error) { return plane.Kubeconfig, nil },
	}
	defer c.Close()

	holdElsewhere("dead")
	failed := make(chan error, 1)
	request := world.Request{Namespace: "arm", Fail: func(err error) { failed <- err }}.WithDefaults()
	if _, err := c.Provision(ctx, request); err != nil || !strings.Contains(strings.Join(said, "\n"), "dead has died") {
		t.Fatalf("got %v after %q", err, said)
	}

	holdElsewhere("usurper")
	select {
	case err := <-failed:
		if !strings.Contains(err.Error(), "lease on this cluster is lost") {
			t.Error(err)
		}
	case <-time.After(leaseTerm / 2):
		t.Error("the arm goes on without the lease")
	}
	if _, err := c.Provision(ctx, request); err == nil {
		t.Error("a new arm starts without the lease")
	}
	if err := c.Journal.Close(ctx); err != nil {
		t.Error(err)
	}
	if held, err := leases.Get(ctx, leaseName, metav1.GetOptions{}); err != nil || held.Spec.RenewTime != nil {
		t.Errorf("the usurper's lease has been touched: %v, %v", held, err)
	}
}
