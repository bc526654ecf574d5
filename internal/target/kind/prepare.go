package kind

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/component/pki"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/kube/poll"
	"github.com/relapse/relapse/internal/target/kindcluster"
	"github.com/relapse/relapse/internal/target/snapshot"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// prepare connects to the cluster, puts its workers in reserve, and records the
// state that each arm must find.
func (s *site) prepare(ctx context.Context) (err error) {
	if s.controlPlane, s.workers, err = s.cluster.Nodes(); err != nil {
		return err
	}
	if err := s.mark(ctx, "in use"); err != nil {
		return err
	}
	if err := s.connect(ctx); err != nil {
		return err
	}
	if s.host, err = findHost(ctx, s.controlPlane.Shell, ourAddresses()); errors.Is(err, errNoRoute) {
		return fmt.Errorf("%w; %s", err, mendRoute)
	} else if err != nil {
		return err
	}
	for _, image := range s.config.KindLoad {
		s.config.Status("kind: loading " + image)
		if err := s.cluster.LoadImage(ctx, image); err != nil {
			return err
		}
	}
	var retiring errgroup.Group
	for _, worker := range s.workers {
		retiring.Go(func() error {
			_ = kindcluster.AliasPause(ctx, worker.Shell) // without it, the image is pulled
			if err := powerOff(ctx, worker); err != nil {
				return err
			}
			return s.until(ctx, "delete the Node of "+worker.String(), func(ctx context.Context) error {
				return deleteNode(ctx, s.kube, worker.String())
			})
		})
	}
	if err := retiring.Wait(); err != nil {
		return err
	}
	if err := s.until(ctx, "see the control plane ready", s.settled); err != nil {
		return err
	}
	return s.until(ctx, "take the inventory", func(ctx context.Context) (err error) {
		if s.components, err = s.versions(ctx); err == nil {
			s.baseline, err = snapshot.Take(ctx, s.kube)
		}
		return err
	})
}

// connect takes over the cluster's authority, since a kubelet needs a new
// certificate for each name that it takes.
func (s *site) connect(ctx context.Context) error {
	kubeconfig, err := s.cluster.Kubeconfig()
	if err != nil {
		return err
	}
	admin, err := kube.ParseContext(kubeconfig)
	if err != nil {
		return err
	}
	if s.kube, err = admin.Connect(); err != nil {
		return err
	}
	key, err := s.controlPlane.Shell(ctx, "cat /etc/kubernetes/pki/ca.key", nil)
	if err != nil {
		return err
	}
	s.ca, err = pki.LoadCA(s.kube.Config.CAData, []byte(key))
	return err
}

// settled fails until the controllers have dealt with the control plane's Node.
func (s *site) settled(ctx context.Context) error {
	node, err := s.kube.Typed.CoreV1().Nodes().Get(ctx, s.controlPlane.String(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, taint := range node.Spec.Taints {
		if strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			return fmt.Errorf("%s has the taint %s", node.Name, taint.Key)
		}
	}
	if !agentpool.Ready(node) || node.Spec.PodCIDR == "" {
		return fmt.Errorf("%s is not Ready", node.Name)
	}
	return errors.Join(s.healthy(ctx, programs.ControllerManager), s.healthy(ctx, programs.Scheduler))
}

// versions lists the components of the control plane. That of etcd is its image's tag.
func (s *site) versions(ctx context.Context) (components []reports.Component, err error) {
	tag, err := s.controlPlane.Shell(ctx, `sed -n 's/^ *image: .*://p' /etc/kubernetes/manifests/etcd.yaml`, nil)
	if err != nil {
		return nil, err
	}
	version, err := s.kube.Typed.Discovery().ServerVersion()
	if err != nil {
		return nil, err
	}
	etcd, _, _ := strings.Cut(tag, "-")
	components = []reports.Component{{Name: "etcd", Version: "v" + strings.TrimPrefix(etcd, "v"), Real: true}}
	for _, name := range []string{programs.APIServer, programs.ControllerManager, programs.Scheduler} {
		components = append(components, reports.Component{Name: name, Version: version.GitVersion, Real: true})
	}
	s.version = version.GitVersion
	return components, nil
}

// until repeats try until it succeeds.
func (s *site) until(ctx context.Context, what string, try func(context.Context) error) error {
	if err := poll.Until(ctx, time.Second, s.patience(), try); err != nil {
		return fmt.Errorf("kind cluster %s: could not %s: %w", s.cluster.Name, what, err)
	}
	return nil
}

// exportLogs adds the nodes' logs to the arm's. Whatever cannot be had is noted,
// and must not hide the failure that the logs are wanted for.
func (s *site) exportLogs(request world.Request) {
	s.config.Status("kind: exporting the logs of " + s.cluster.Name)
	dir, err := scratch.New()
	if err == nil {
		defer dir.Remove() //nolint:errcheck // the next run sweeps it
		err = errors.Join(s.cluster.CollectLogs(dir.Path), copyLogs(os.DirFS(dir.Path), request))
	}
	if err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		request.Event(reports.EventNote, "some of kind's logs could not be exported: "+first)
	}
}

// copyLogs takes logs alone: kind also saves each container's environment.
func copyLogs(from fs.FS, request world.Request) error {
	return fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "containers": // the same as pods
			return fs.SkipDir
		case !entry.Type().IsRegular() || path.Ext(name) != ".log":
			return nil
		}
		source, err := from.Open(name)
		if err != nil {
			return err
		}
		defer source.Close()
		log, err := request.Log("kind/" + name)
		if err != nil {
			return err
		}
		_, err = io.Copy(log, source)
		return errors.Join(err, log.Close())
	})
}
