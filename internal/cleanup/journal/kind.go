package journal

import (
	"fmt"
	"os"

	"sigs.k8s.io/kind/pkg/cluster"

	"github.com/relapse/relapse/internal/cleanup/scratch"
)

type kindCluster struct {
	Name   string `json:"name"`
	Engine string `json:"engine"`
	// Daemon holds the variables that choose which Docker or Podman is meant.
	Daemon map[string]string `json:"daemon"`
}

// KindCluster journals a cluster that is about to be created with engine,
// which is docker or podman.
func (s *Scope) KindCluster(name, engine string) error {
	k := &kindCluster{Name: name, Engine: engine, Daemon: map[string]string{}}
	for _, variable := range []string{"DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINER_CONNECTION"} {
		k.Daemon[variable] = os.Getenv(variable)
	}
	return s.announce(&entry{Kind: k})
}

func (k *kindCluster) remove() error {
	// Another daemon would find no such cluster, and call that success.
	for variable, value := range k.Daemon {
		if os.Getenv(variable) != value {
			return fmt.Errorf("it was made with %s=%q; set that again", variable, value)
		}
	}
	engine := cluster.ProviderWithDocker()
	if k.Engine == "podman" {
		engine = cluster.ProviderWithPodman()
	}
	// kind edits the kubeconfig that it is given, and the user's if given none.
	dir, err := scratch.New()
	if err != nil {
		return err
	}
	defer dir.Remove() //nolint:errcheck // the next run sweeps it
	return cluster.NewProvider(engine).Delete(k.Name, dir.Join("kubeconfig"))
}
