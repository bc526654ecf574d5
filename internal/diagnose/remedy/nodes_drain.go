package remedy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/drain"

	"github.com/relapse/relapse/internal/kube"
)

// Drainer empties nodes as `kubectl drain --ignore-daemonsets
// --delete-emptydir-data` does: by eviction, so PodDisruptionBudgets hold.
type Drainer struct {
	Kube *kube.Client
	// Force evicts even pods that no controller will make again.
	Force   bool
	Timeout time.Duration
}

// EvictionRefusedError is that of a drain which ran out of time on an eviction that was
// refused, with no pod leaving in the second half of that time.
type EvictionRefusedError struct{ error }

// Code is its name in a scenario's mayFail.
func (EvictionRefusedError) Code() string { return "EvictionRefused" }

// Cordon closes a node to new pods, or opens it again.
func (d Drainer) Cordon(ctx context.Context, node *corev1.Node, closed bool) error {
	return drain.RunCordonOrUncordon(d.helper(ctx), node.DeepCopy(), closed)
}

// Drain cordons a node, and returns the pods that it has evicted once they have gone.
func (d Drainer) Drain(ctx context.Context, node *corev1.Node) ([]corev1.Pod, error) {
	if err := d.Cordon(ctx, node, true); err != nil {
		return nil, err
	}
	helper := d.helper(ctx)
	var refusal lastLine
	helper.ErrOut = &refusal
	started := time.Now()
	var lastLeft atomic.Int64 // since started
	helper.OnPodDeletionOrEvictionFinished = func(_ *corev1.Pod, _ bool, err error) {
		if err == nil {
			lastLeft.Store(int64(time.Since(started)))
		}
	}
	var evicted []corev1.Pod
	// The scheduler may have placed a pod just before it saw the cordon, so look until none is left.
	for deadline := started.Add(d.Timeout); ; {
		list, errs := helper.GetPodsForDeletion(node.Name)
		if len(errs) > 0 {
			return evicted, fmt.Errorf("drain: %w", errors.Join(errs...))
		}
		pods := list.Pods()
		if len(pods) == 0 {
			return evicted, nil
		}
		if helper.Timeout = time.Until(deadline); helper.Timeout <= 0 {
			return evicted, fmt.Errorf("drain: after %s, pods such as %s/%s still arrive", d.Timeout, pods[0].Namespace, pods[0].Name)
		}
		if err := helper.DeleteOrEvictPods(pods); err != nil {
			if refusal != "" && ctx.Err() == nil {
				err = fmt.Errorf("drain: not done after %s: %s", d.Timeout, refusal)
				// A budget that still lets pods go only makes the drain slow.
				if time.Duration(lastLeft.Load()) < d.Timeout/2 {
					err = EvictionRefusedError{err}
				}
				return evicted, err
			}
			return evicted, fmt.Errorf("drain: %w", err)
		}
		evicted = append(evicted, pods...)
	}
}

func (d Drainer) helper(ctx context.Context) *drain.Helper {
	return &drain.Helper{
		Ctx: ctx, Client: d.Kube.Typed, Force: d.Force,
		GracePeriodSeconds: -1, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		EvictErrorRetryDelay: time.Second, Out: io.Discard, ErrOut: io.Discard,
	}
}

// lastLine keeps why an eviction was refused, which the helper only prints.
type lastLine string

func (l *lastLine) Write(p []byte) (int, error) {
	*l = lastLine(strings.TrimSpace(string(p)))
	return len(p), nil
}
