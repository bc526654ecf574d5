package chaos_test

import (
	"context"
	"testing"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/e2e-framework/klient"

	"github.com/relapse/relapse/scenarios"
	"github.com/relapse/relapse/suites"
)

// EmptyConfig is a fault: it drops the data of a ConfigMap.
type EmptyConfig struct {
	Name string `json:"name"`
}

func (e *EmptyConfig) Do(ctx context.Context, arm *scenarios.Arm) ([]string, error) {
	namespace, err := arm.Namespace(ctx)
	if err != nil {
		return nil, err
	}
	configs := arm.Kubernetes().CoreV1().ConfigMaps(namespace)
	config, err := configs.Get(ctx, e.Name, metav1.GetOptions{})
	if err != nil || len(config.Data) == 0 {
		return nil, err // nothing changed, so the fault did not land
	}
	config.Data = nil
	if config, err = configs.Update(ctx, config, metav1.UpdateOptions{}); err != nil || len(config.Data) > 0 {
		return nil, err
	}
	return []string{"ConfigMap " + e.Name}, nil
}

func tierIsBack(ctx context.Context, g gomega.Gomega, cluster klient.Client, arm *scenarios.Arm) {
	namespace, err := arm.Namespace(ctx)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	var config corev1.ConfigMap
	g.Expect(cluster.Resources().Get(ctx, "settings", namespace, &config)).To(gomega.Succeed())
	g.Expect(config.Data).To(gomega.HaveKeyWithValue("tier", "gold"))
}

func TestChaos(t *testing.T) {
	suites.Run(t, suites.Suite{
		Name:       "chaos",
		Scenarios:  []string{"./scenarios"},
		Steps:      scenarios.Steps{"emptyConfig": &EmptyConfig{}},
		Assertions: []suites.Assertion{{Scenario: "emptied-config", Name: "the tier is back", Test: tierIsBack}},
	})
}
