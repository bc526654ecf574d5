package scenarios

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/reports"
)

// TestArmOptions is what a test arm hands out. Set what the step uses: client-go's
// fakes or the clients of envtest, and for Azure those of package fakes.
type TestArmOptions struct {
	Kubernetes kubernetes.Interface
	Dynamic    dynamic.Interface
	RESTConfig *rest.Config
	Azure      *Azure
	// Logf gets the arm's notes. t.Logf fits.
	Logf func(format string, args ...any)
}

// NewTestArm returns an arm for a unit test of a step. It starts nothing, and
// does not undo what the step changes. Every named interval is ten seconds.
//
// end runs what the step has deferred and ends the arm's Context. It returns
// those errors, and any that were given to the arm's Fail.
func NewTestArm(o TestArmOptions) (arm *Arm, end func(context.Context) error) {
	w := &world.World{Kube: &kube.Client{Typed: o.Kubernetes, Dynamic: o.Dynamic, Config: o.RESTConfig}}
	if az := o.Azure; az != nil {
		w.Azure = &azure.Client{
			Credential: az.Credential, Options: az.Options, Subscription: az.Subscription,
			ResourceGroup: az.ResourceGroup, Cluster: az.Cluster, NodeResourceGroup: az.NodeResourceGroup,
		}
	}
	w.Undo = func(command []string, dir string) error {
		if len(command) == 0 {
			return errors.New("the deferred command is empty")
		}
		arm.Defer(func(ctx context.Context) error { return runDeferred(ctx, command, dir, arm.Env()) })
		return nil
	}

	var mu sync.Mutex
	var failures error
	secrets := &redact.Set{}
	request := world.Request{Namespace: "relapse-" + rand.String(10), Seed: 1, Fail: func(err error) {
		mu.Lock()
		defer mu.Unlock()
		failures = errors.Join(failures, err)
	}}
	if o.Logf != nil {
		request.Event = func(_ reports.EventKind, text string) { o.Logf("%s", secrets.String(text)) }
	}

	const interval = 10 * time.Second
	life, stop := context.WithCancel(context.Background())
	arm = step.NewArm(step.Config{
		World: w, Request: request, Secrets: secrets, Context: life, Dir: os.Getwd,
		Timing: world.Timing{Scale: 1, Intervals: world.Intervals{Reconcile: interval, PodReady: interval, NodeReady: interval, CloudOperation: interval}},
	})
	return arm, func(ctx context.Context) error {
		defer stop()
		err := step.End(ctx, arm)
		mu.Lock()
		defer mu.Unlock()
		return errors.Join(failures, err)
	}
}

func runDeferred(ctx context.Context, command []string, dir string, env []string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	// A kubectl in a unit test must not find the developer's own cluster.
	cmd.Dir, cmd.Env = dir, append(append(os.Environ(), "KUBECONFIG="+os.DevNull), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%q: %w: %s", command, err, out)
	}
	return nil
}
