// Package liveness waits until the API server acts on changed admission objects.
//
// The server learns of policies and webhooks through watches, in order. So Await
// creates a harmless "sentinel" policy or webhook after the change, and probes it.
// Once the sentinel takes effect, the change has too.
package liveness

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/relapse/relapse/internal/kube"
)

const prefix = "relapse-sentinel-"

// Snapshot is the admission objects of a cluster at one moment.
type Snapshot map[*plugin]string

// Take reads the admission objects. It skips kinds that the cluster does not serve or
// the caller may not list.
func Take(ctx context.Context, client *kube.Client) (Snapshot, error) {
	snapshot := Snapshot{}
	for _, p := range plugins {
		var versions strings.Builder
		for _, resource := range p.resources {
			list, err := client.Dynamic.Resource(p.at(resource)).List(ctx, metav1.ListOptions{})
			if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
				break
			} else if err != nil {
				return nil, fmt.Errorf("list %s: %w", resource, err)
			}
			for _, item := range list.Items {
				if !strings.HasPrefix(item.GetName(), prefix) {
					fmt.Fprintln(&versions, item.GetUID(), item.GetGeneration())
				}
			}
		}
		snapshot[p] = versions.String()
	}
	return snapshot, nil
}

// Await returns once whatever has changed since before is in effect.
func Await(ctx context.Context, client *kube.Client, before Snapshot, timeout time.Duration) error {
	after, err := Take(ctx, client)
	for _, p := range plugins {
		if err == nil && before[p] != after[p] {
			if err = p.await(ctx, client, timeout); err != nil {
				err = fmt.Errorf("wait for changed %s to take effect: %w", p.resources[0], err)
			}
		}
	}
	return err
}

func (p *plugin) at(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "admissionregistration.k8s.io", Version: p.version, Resource: resource}
}

func (p *plugin) await(ctx context.Context, client *kube.Client, timeout time.Duration) (err error) {
	name := prefix + rand.String(8)
	for i, text := range p.sentinel {
		sentinel := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(strings.ReplaceAll(text, "NAME", name)), &sentinel.Object); err != nil {
			return err
		}
		sentinel.SetAPIVersion(p.at("").GroupVersion().String())
		sentinel.SetName(name)
		objects := client.Dynamic.Resource(p.at(p.resources[i]))
		if _, err := objects.Create(ctx, sentinel, metav1.CreateOptions{}); kube.Blocked(err) {
			return nil // a guard that rejects the sentinel is already in effect
		} else if err != nil {
			return err
		}
		defer func() {
			if deleteErr := objects.Delete(ctx, name, metav1.DeleteOptions{}); !kube.Blocked(deleteErr) && err == nil {
				err = deleteErr
			}
		}()
	}
	var last error
	started := time.Now()
	err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, timeout, true, func(context.Context) (live bool, _ error) {
		live, last = probe(ctx, client, name)
		// An earlier admission plugin may reject every probe before the sentinel sees it.
		// In that case, wait for twice the server's own refresh period.
		return live || kube.Blocked(last) && time.Since(started) > 2*time.Second, nil
	})
	if err != nil {
		return errors.Join(err, last)
	}
	return nil
}

// probe sends a dry run that only the sentinel selects, and reports whether the sentinel acted on it.
func probe(ctx context.Context, client *kube.Client, name string) (bool, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"relapse-sentinel": name}}}
	result := client.Typed.CoreV1().RESTClient().Post().Resource("namespaces").Param("dryRun", metav1.DryRunAll).Body(namespace).Do(ctx)
	for _, warning := range result.Warnings() {
		if strings.Contains(warning.Text, name) {
			return true, nil
		}
	}
	var admitted corev1.Namespace
	if err := result.Into(&admitted); err != nil {
		return strings.Contains(err.Error(), name+".relapse.invalid"), err
	}
	return admitted.Labels["relapse-sentinel"] == "seen", nil
}
