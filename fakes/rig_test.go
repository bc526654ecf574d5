package fakes_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/fakes/internal/doc"
	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

const (
	subscription = "/subscriptions/00000000-0000-0000-0000-000000000000"
	group        = subscription + "/resourceGroups/rg"
	clusterID    = group + "/providers/Microsoft.ContainerService/managedClusters/demo"
	nodeGroup    = "MC_rg_demo_uksouth"
	nodeGroupID  = subscription + "/resourceGroups/" + nodeGroup
)

// recorder is a Cluster that only remembers what it is told.
type recorder struct {
	mu       sync.Mutex
	machines map[string]fakes.Machine
	declared map[string][]corev1.Taint
	stopped  bool
}

func (r *recorder) Kubeconfig() []byte {
	return []byte(`{"current-context": "x", "contexts": [{"name": "x", "context": {"cluster": "x", "user": "x"}}],
		"clusters": [{"name": "x", "cluster": {"server": "https://127.0.0.1:1"}}], "users": [{"name": "x", "user": {"token": "static"}}]}`)
}

func (r *recorder) change(f func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
	return nil
}

func (r *recorder) Boot(_ context.Context, m fakes.Machine) error {
	return r.change(func() { r.machines[m.Name] = m })
}

func (r *recorder) Remove(_ context.Context, name string) error {
	return r.change(func() { delete(r.machines, name) })
}

func (r *recorder) Declare(pool string, _ map[string]string, taints []corev1.Taint) {
	_ = r.change(func() { r.declared[pool] = taints })
}

func (r *recorder) Stop(context.Context) error { return r.change(func() { r.stopped = true }) }

// pool returns a pool's machines in the order of their instance ids.
func (r *recorder) pool(name string) (machines []fakes.Machine) {
	_ = r.change(func() {
		for _, node := range slices.Sorted(maps.Keys(r.machines)) {
			if r.machines[node].Pool == name {
				machines = append(machines, r.machines[node])
			}
		}
	})
	return machines
}

// rig is an emulator with clients for it. Its methods fail the test.
type rig struct {
	testing.TB
	*fakes.Azure
	nodes   *recorder
	control *emulatorapi.Client
	aks     *armcontainerservice.ClientFactory
	compute *armcompute.ClientFactory
}

func newRig(t testing.TB, o fakes.Options) *rig {
	r := &rig{TB: t, nodes: &recorder{machines: map[string]fakes.Machine{}, declared: map[string][]corev1.Taint{}}}
	o.StartCluster = func(context.Context, fakes.ClusterSpec) (fakes.Cluster, error) { return r.nodes, nil }
	r.Azure = must(fakes.NewAzure(o))
	t.Cleanup(func() {
		if err := r.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	r.control = must(emulatorapi.New(&azure.Client{Credential: r.Credential(), Options: r.ClientOptions(), Simulated: true}))
	r.aks = must(armcontainerservice.NewClientFactory(r.Subscription(), r.Credential(), r.ClientOptions()))
	r.compute = must(armcompute.NewClientFactory(r.Subscription(), r.Credential(), r.ClientOptions()))
	return r
}

// withCluster returns a rig that has the group rg, and in it the cluster demo with a system pool of one node.
func withCluster(t testing.TB, o fakes.Options) *rig {
	r := newRig(t, o)
	r.ok("PUT", group, `{"location": "uksouth"}`)
	r.ok("PUT", clusterID, `{"location": "uksouth", "properties": {"agentPoolProfiles": [{"name": "system", "mode": "System", "count": 1}]}}`)
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func finish[T any](poller *runtime.Poller[T], err error) (result T, _ error) {
	if err != nil {
		return result, err
	}
	// The default frequency is 30 s, so this also shows that the emulator sets the pace.
	ctx, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()
	return poller.PollUntilDone(ctx, nil)
}

// code is ARM's code for an error of the SDK, and "" for success.
func code[T any](_ T, err error) string {
	if failure, is := errors.AsType[*azcore.ResponseError](err); is {
		return failure.ErrorCode
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

type response struct {
	status int
	header http.Header
	doc.Object
}

func (r response) code() string { return r.Text("error.code") + r.Text("code") }

// send makes one request, with no retry and no polling. header is names and values in turn.
func (r *rig) send(method, url, body string, header ...string) response {
	r.Helper()
	if !strings.HasPrefix(url, "https://") {
		url = r.Endpoint() + url
	}
	if !strings.Contains(url, "?") {
		url += "?api-version=2025-02-01"
	}
	request := must(http.NewRequestWithContext(r.Context(), method, url, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+r.Token())
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	answer := must(r.ClientOptions().Transport.Do(request))
	defer answer.Body.Close()
	if answer.Header.Get(emulatorapi.Header) == "" {
		r.Errorf("%s %s: the answer does not say that it is the emulator's", method, url)
	}
	object, _ := doc.Parse(must(io.ReadAll(answer.Body))) // some answers have no body
	return response{answer.StatusCode, answer.Header, object}
}

// poll returns the first answer of a polling URL that is not "in progress".
func (r *rig) poll(url string) response {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if answer := r.send("GET", url, ""); answer.status != http.StatusAccepted && answer.Text("status") != "InProgress" {
			return answer
		}
	}
	r.Fatalf("the operation at %s does not end", url)
	return response{}
}

// outcome waits for any operation that a request has started, and returns the error code.
func (r *rig) outcome(answer response) string {
	r.Helper()
	for _, name := range []string{"Azure-AsyncOperation", "Location"} {
		if url := answer.header.Get(name); url != "" {
			return r.poll(url).code()
		}
	}
	return answer.code()
}

func (r *rig) fails(want, method, url, body string, header ...string) {
	r.Helper()
	answer := r.send(method, url, body, header...)
	if got := r.outcome(answer); got != want {
		r.Fatalf("%s %s: code %q, want %q: %v", method, url, got, want, answer.Object)
	}
}

func (r *rig) ok(method, url, body string, header ...string) {
	r.Helper()
	r.fails("", method, url, body, header...)
}

func (r *rig) get(url string) doc.Object {
	r.Helper()
	answer := r.send("GET", url, "")
	if answer.status != http.StatusOK {
		r.Fatalf("GET %s: %d %v", url, answer.status, answer.Object)
	}
	return answer.Object
}

func (r *rig) putPool(name, properties string) {
	r.Helper()
	r.ok("PUT", clusterID+"/agentPools/"+name, fmt.Sprintf(`{"properties": {%s}}`, properties))
}

// scaleSet returns the name and id of a pool's scale set.
func (r *rig) scaleSet(pool string) (name, id string) {
	name = r.nodes.pool(pool)[0].Name
	name = name[:len(name)-6]
	return name, nodeGroupID + "/providers/Microsoft.Compute/virtualMachineScaleSets/" + name
}

func (r *rig) fault(f emulatorapi.Fault) string { return must(r.control.AddFault(r.Context(), f)).ID }

func texts(objects []doc.Object, path string) (found []string) {
	for _, object := range objects {
		found = append(found, object.Text(path))
	}
	return found
}

func asJSON(value any) string { return string(must(json.Marshal(value))) }
