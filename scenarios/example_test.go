package scenarios_test

import (
	"context"
	"fmt"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/relapse/relapse/reports"
	"github.com/relapse/relapse/scenarios"
)

// DeleteConfig is a fault of our own.
type DeleteConfig struct {
	Name string `json:"name"`
}

func (d *DeleteConfig) Do(ctx context.Context, arm *scenarios.Arm) ([]string, error) {
	err := arm.Kubernetes().CoreV1().ConfigMaps(arm.NamespaceName()).Delete(ctx, d.Name, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil, scenarios.NoEffect("there is no ConfigMap " + d.Name)
	} else if err != nil {
		return nil, err
	}
	return []string{"ConfigMap " + d.Name}, nil
}

// Plan says that the step stays in the arm's namespace.
func (d *DeleteConfig) Plan(context.Context, *scenarios.Arm) ([]scenarios.Change, error) {
	return []scenarios.Change{{Text: "delete ConfigMap " + d.Name}}, nil
}

// This plays a scenario on a real control plane with its remedy taken away.
func ExampleRunWith() {
	logs, err := os.MkdirTemp("", "relapse")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(logs)

	record, err := scenarios.RunWith(context.Background(), scenarios.Options{
		Scenarios: []string{"testdata/lost-settings.yaml"},
		Steps:     scenarios.Steps{"deleteConfig": &DeleteConfig{}},
		Target:    "local",
		Params:    map[string]string{"name": "feature-flags"},
		Remedy:    "none",
		Out:       logs,
		Flags:     []string{"--control=never"},
		OnResult:  func(r reports.Result) { fmt.Println(r.Scenario, r.Params["name"], r.Verdict) },
	})
	fmt.Println("exit", record.ExitCode(), err)
	// Output:
	// lost-settings feature-flags regressed
	// exit 1 <nil>
}

func ExampleNewTestArm() {
	ctx, cluster := context.Background(), fake.NewClientset()
	arm, end := scenarios.NewTestArm(scenarios.TestArmOptions{Kubernetes: cluster})
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}
	if _, err := cluster.CoreV1().ConfigMaps(arm.NamespaceName()).Create(ctx, config, metav1.CreateOptions{}); err != nil {
		log.Fatal(err)
	}

	step := &DeleteConfig{Name: "settings"}
	fmt.Println(step.Do(ctx, arm))
	fmt.Println(step.Do(ctx, arm))
	fmt.Println(end(ctx))
	// Output:
	// [ConfigMap settings] <nil>
	// [] there is no ConfigMap settings
	// <nil>
}
