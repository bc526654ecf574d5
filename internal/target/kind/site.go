package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/component/pki"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/kindcluster"
	"github.com/relapse/relapse/internal/target/snapshot"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// stateFile, in the control plane's container, shows that relapse made a cluster.
// It holds the cluster's shape while no run uses it and it is as it was made.
const stateFile = "/kind/relapse"

// site is a cluster that is ready for arms.
type site struct {
	*target
	cluster *kindcluster.Cluster
	// removal is the cluster's entry in the journal.
	removal *journal.Scope
	// lock is held on a cluster that --kind-cluster names.
	lock *flock.Flock

	controlPlane kindcluster.Node
	workers      []kindcluster.Node
	ca           *pki.CA
	kube         *kube.Client
	host         host
	version      string
	components   []reports.Component
	baseline     *snapshot.Snapshot

	arms        int
	dirty, keep bool
	// unfit is why no further arm may use the cluster.
	unfit error
}

func (t *target) openSite(ctx context.Context, request world.Request) (*site, error) {
	s := &site{target: t, removal: t.journal.Scope(journal.Site{})}
	name := rand.String(6)
	named := t.config.KindCluster != "" && !t.nameTaken
	if named {
		name = t.config.KindCluster
	}
	s.cluster = t.engine.Cluster("relapse-"+name, t.config.Status)
	reuse := false
	if named {
		var err error
		if reuse, err = s.claim(ctx); err != nil {
			return nil, errors.Join(err, s.unlock())
		}
	}
	// Until close says otherwise, `relapse clean` removes the cluster after a crash.
	if err := s.removal.KindCluster(s.cluster.Name, string(t.engine)); err != nil {
		return nil, errors.Join(err, s.unlock())
	}
	if reuse {
		t.config.Status("reusing kind cluster " + s.cluster.Name)
	} else {
		s.unfit = s.create(ctx)
	}
	if s.unfit == nil {
		s.unfit = s.prepare(ctx)
	}
	if s.unfit == nil {
		return s, nil
	}
	if ctx.Err() == nil {
		s.exportLogs(request)
		s.keep = t.config.KeepFailed
	}
	return nil, errors.Join(s.unfit, s.close(context.WithoutCancel(ctx)))
}

func (s *site) shape() string { return fmt.Sprintf("%s %d", s.config.KindImage, s.config.KindWorkers) }

// claim locks a named cluster, and deletes one that an earlier run left unfit.
func (s *site) claim(ctx context.Context) (reuse bool, err error) {
	cache, err := programs.CacheDir()
	if err == nil {
		err = os.MkdirAll(cache, 0o755)
	}
	if err != nil {
		return false, err
	}
	name := s.cluster.Name
	s.lock = flock.New(filepath.Join(cache, name+".lock"))
	if locked, err := s.lock.TryLock(); err != nil {
		return false, err
	} else if !locked {
		return false, fmt.Errorf("another run is using kind cluster %s; give this one another --kind-cluster, or none", name)
	}
	if exists, err := s.cluster.Exists(); err != nil || !exists {
		return false, err
	}
	controlPlane, _, err := s.cluster.Nodes()
	var state string
	if err == nil {
		state, err = controlPlane.Shell(ctx, `cat "$1"`, nil, stateFile)
	}
	if err != nil {
		return false, fmt.Errorf("kind cluster %s is stopped, half made or not relapse's, so it is left alone; delete it, or choose another --kind-cluster: %w", name, err)
	}
	if state == s.shape() {
		return true, nil
	}
	s.config.Status(fmt.Sprintf("kind cluster %s has another image or size, or was not left clean, so it is made again", name))
	return false, s.cluster.Delete()
}

func (s *site) unlock() error {
	if s.lock == nil {
		return nil
	}
	return s.lock.Close()
}

func (s *site) mark(ctx context.Context, state string) error {
	_, err := s.controlPlane.Shell(ctx, `echo "$2" >"$1"`, nil, stateFile, state)
	return err
}

func (s *site) restore(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.patience())
	defer cancel()
	s.dirty = false
	return s.baseline.Restore(ctx)
}

// close keeps the cluster, hands it to the next run, or deletes it.
func (s *site) close(ctx context.Context) error {
	defer s.unlock() //nolint:errcheck // it ends with the process at the latest
	name := s.cluster.Name
	switch {
	case s.keep:
		s.nameTaken = s.nameTaken || s.lock != nil
		s.removal.Keep()
		s.config.Status(fmt.Sprintf("kept kind cluster %s until `relapse clean`; reach it with: %s exec -it %s-control-plane kubectl get nodes", name, s.engine, name))
		return nil
	case s.lock != nil && s.unfit == nil && s.mark(ctx, s.shape()) == nil:
		s.removal.Release()
		s.config.Status(fmt.Sprintf("kind cluster %s stays for the next run; `kind delete cluster --name %s` removes it", name, name))
		return nil
	}
	s.config.Status("deleting kind cluster " + name)
	return s.removal.Undo(ctx)
}
