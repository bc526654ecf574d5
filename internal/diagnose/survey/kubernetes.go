package survey

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/diagnose/inventory"
	"github.com/relapse/relapse/internal/kube"
)

const (
	pageSize       = 500
	requestTimeout = time.Minute
)

// listing is one kind to list. An empty version means that the group is optional, and
// its version is discovered.
type listing struct{ group, version, resource, kind string }

var listings = []listing{
	{"", "v1", "nodes", "Node"},
	{"", "v1", "pods", "Pod"},
	{"", "v1", "persistentvolumes", "PersistentVolume"},
	{"storage.k8s.io", "v1", "volumeattachments", "VolumeAttachment"},
	{"admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations", "MutatingWebhookConfiguration"},
	{"admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration"},
	{"", "v1", "namespaces", "Namespace"},
	{"", "v1", "services", "Service"},
	{"apps", "v1", "deployments", "Deployment"},
	{"apps", "v1", "statefulsets", "StatefulSet"},
	{"apps", "v1", "daemonsets", "DaemonSet"},
	{"batch", "v1", "jobs", "Job"},
	{"batch", "v1", "cronjobs", "CronJob"},
	{hazards.ClusterAPIGroup, "", "clusters", "Cluster"},
	{hazards.ClusterAPIGroup, "", "machinedeployments", hazards.MachineDeployment},
	{hazards.ClusterAPIGroup, "", "machinesets", hazards.MachineSet},
	{"api.kubemod.io", "", "modrules", "ModRule"},
	{"karpenter.sh", "", "nodepools", inventory.NodePools},
}

func get(ctx context.Context, cluster *kube.Client, path string, params ...string) ([]byte, error) {
	request := cluster.Typed.CoreV1().RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").Timeout(requestTimeout)
	for param := range slices.Chunk(params, 2) {
		if param[1] != "" {
			request.Param(param[0], param[1])
		}
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

// version reads the server's version, which also tests that the cluster is reachable.
func (s *surveyor) version(ctx context.Context, cluster *kube.Client) error {
	body, err := get(ctx, cluster, "/version")
	if apierrors.IsForbidden(err) {
		s.missed("Version", err.Error(), "permission to get /version")
		return nil
	} else if err != nil {
		return fmt.Errorf("reach the cluster at %s: %w", cluster.Config.Host, err)
	}
	return s.emitValue("version", map[string]json.RawMessage{"serverVersion": body})
}

// ServedVersion returns the version that a cluster prefers for an API group, or "" if it has no such group.
func ServedVersion(ctx context.Context, cluster *kube.Client, group string) (string, error) {
	body, err := get(ctx, cluster, "/apis/"+group)
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	var served metav1.APIGroup
	if err == nil {
		err = json.Unmarshal(body, &served)
	}
	return served.PreferredVersion.Version, err
}

func (s *surveyor) kubernetes(ctx context.Context, cluster *kube.Client) error {
	for _, l := range listings {
		var emitted error
		err := l.pages(ctx, cluster, func(page []byte) error {
			emitted = s.emit(l.resource, page)
			return emitted
		})
		switch {
		case emitted != nil || ctx.Err() != nil:
			return errors.Join(emitted, ctx.Err())
		case apierrors.IsForbidden(err):
			s.missed(l.kind, err.Error(), "permission to list "+l.resource+" in all namespaces")
		case err != nil:
			s.missed(l.kind, "listing "+l.resource+" failed: "+err.Error(), "")
		}
	}
	return nil
}

func (l listing) pages(ctx context.Context, cluster *kube.Client, take func(page []byte) error) (err error) {
	optional := l.version == ""
	if optional {
		if l.version, err = ServedVersion(ctx, cluster, l.group); err != nil || l.version == "" {
			return err
		}
	}
	address := path.Join("/apis", l.group, l.version, l.resource)
	if l.group == "" {
		address = path.Join("/api", l.version, l.resource)
	}
	for next := ""; ; {
		page, err := get(ctx, cluster, address, "limit", strconv.Itoa(pageSize), "continue", next)
		if optional && apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
		parsed, err := document.Parse(page)
		if err != nil || len(parsed.Documents) != 1 {
			return fmt.Errorf("the answer is not a list of %s", l.resource)
		}
		if err := take(page); err != nil {
			return err
		}
		if next = parsed.Documents[0].Get("metadata", "continue").Text(); next == "" {
			return nil
		}
	}
}
