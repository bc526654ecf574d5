package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/kube"
)

// errNoCluster means that Azure has said so, and its objects went with it.
var errNoCluster = errors.New("the cluster no longer exists")

// reach finds the cluster and subscription of a dead run's scope again.
type reach struct {
	Cleaner
	kubeconfig func() ([]byte, error)
}

// settings gives the token only to the endpoint that it was meant for.
func (r *reach) settings(where azurePlace) azure.Settings {
	settings := azure.Settings{Endpoint: where.Endpoint, Subscription: where.Subscription}
	if strings.TrimRight(r.Azure.Endpoint, "/") == where.Endpoint {
		settings.Token, settings.CAFile = r.Azure.Token, r.Azure.CAFile
	}
	return settings
}

func (r *reach) azure(ctx context.Context, s *Scope) (*azure.Client, error) {
	where := s.place.Azure
	c, err := azure.Open(ctx, r.settings(where))
	if err != nil {
		return nil, fmt.Errorf("%w, with RELAPSE_ARM_ENDPOINT=%s", err, where.Endpoint)
	}
	c.ResourceGroup, c.Cluster, c.NodeResourceGroup = where.Group, where.Cluster, where.NodeGroup
	return c, nil
}

func (r *reach) cluster(ctx context.Context, s *Scope) error {
	if s.place.Managed {
		return r.managedCluster(ctx, s)
	}
	files := s.place.Kubeconfigs
	if r.Kubeconfig != "" {
		files = []string{r.Kubeconfig}
	}
	named, err := kube.LoadContextFrom(files, s.place.Context)
	if err != nil {
		return fmt.Errorf("%w; name another file with --kubeconfig", err)
	}
	for _, secret := range named.Credentials() {
		s.j.secrets.Add(secret)
	}
	r.kubeconfig = named.Kubeconfig
	s.site.Kube, err = named.Connect()
	return err
}

func (r *reach) managedCluster(ctx context.Context, s *Scope) error {
	c, err := r.azure(ctx, s)
	if err != nil {
		return err
	}
	access, err := c.Access(ctx, s.j.secrets.Add)
	if code := azure.Code(err); code == "ResourceNotFound" || code == "ResourceGroupNotFound" {
		return errNoCluster
	} else if err != nil {
		return err
	}
	r.kubeconfig = func() ([]byte, error) { return access.Kubeconfig(ctx) }
	s.site.Kube = access.Kube
	return nil
}

// env is what an undo command needs beyond what the journal kept. Where the
// cluster is gone, its kubeconfig is empty rather than the user's own.
func (r *reach) env(s *Scope, dir *scratch.Dir) (_ []string, err error) {
	var kubeconfig []byte
	if r.kubeconfig != nil {
		if kubeconfig, err = r.kubeconfig(); err != nil {
			return nil, err
		}
	}
	env := []string{"KUBECONFIG=" + dir.Join("kubeconfig")}
	settings := r.settings(s.place.Azure)
	env = append(env, "RELAPSE_ARM_TOKEN="+settings.Token, "RELAPSE_ARM_CA="+settings.CAFile)
	return env, os.WriteFile(dir.Join("kubeconfig"), kubeconfig, 0o600)
}
