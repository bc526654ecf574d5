package remedy_test

import (
	"context"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/azure/agentpool"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
	"github.com/relapse/relapse/internal/kube"
)

var nodesResource = corev1.SchemeGroupVersion.WithResource("nodes")

// fakeCluster is the emulator with a fake clientset behind it, in place of a control plane.
type fakeCluster struct {
	t        *testing.T
	client   *fake.Clientset
	pools    agentpool.Client
	control  *emulatorapi.Client
	settings azure.Settings

	// mu orders the changes to Nodes, so that onChange sees each state.
	mu       sync.Mutex
	onChange func(node string)
	// slowBoot makes a new Node turn Ready only after it has been read once.
	slowBoot bool
	booting  map[string]bool
}

func newFakeCluster(t *testing.T) *fakeCluster {
	c := &fakeCluster{t: t, client: fake.NewSimpleClientset(), onChange: func(string) {}, booting: map[string]bool{}}
	c.client.PrependReactor("*", "nodes", c.serveNodes)
	emulator, err := fakes.NewAzure(fakes.Options{Seed: 1, StartCluster: func(context.Context, fakes.ClusterSpec) (fakes.Cluster, error) { return c, nil }})
	c.must(err)
	t.Cleanup(func() { c.must(emulator.Close(context.Background())) })
	c.settings = azure.Settings{Endpoint: emulator.Endpoint(), CAFile: filepath.Join(t.TempDir(), "ca.pem"), Token: emulator.Token(), Subscription: emulator.Subscription()}
	c.must(os.WriteFile(c.settings.CAFile, emulator.CA(), 0o600))
	az, err := azure.Open(t.Context(), c.settings)
	c.must(err)
	c.must(az.CreateGroup(t.Context(), "test", "uksouth"))
	c.must(az.CreateCluster(t.Context(), azure.NewCluster{Group: "test", Name: "test", Region: "uksouth", Pool: "system", VMSize: "Standard_D2s_v5", Nodes: 1}))
	az, err = az.Bind(t.Context(), "test", "test")
	c.must(err)
	c.pools = agentpool.Client{Kube: &kube.Client{Typed: c.client}, Azure: az}
	c.control, err = emulatorapi.New(az)
	c.must(err)
	return c
}

func (c *fakeCluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *fakeCluster) addPool(name string, count int, more map[string]any) {
	properties := map[string]any{"count": count}
	maps.Copy(properties, more)
	_, err := c.pools.Azure.Do(c.t.Context(), http.MethodPut, c.pools.Path(name), map[string]any{"properties": properties})
	c.must(err)
}

func (c *fakeCluster) fault(f emulatorapi.Fault) (id string) {
	added, err := c.control.AddFault(c.t.Context(), f)
	c.must(err)
	return added.ID
}

// nodes reads past the reactors, so that it can be called under the lock.
func (c *fakeCluster) nodes() []corev1.Node {
	list, _ := c.client.Tracker().List(nodesResource, corev1.SchemeGroupVersion.WithKind("Node"), "")
	return list.(*corev1.NodeList).Items
}

func (c *fakeCluster) serveNodes(action clienttesting.Action) (bool, runtime.Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, result, err := clienttesting.ObjectReaction(c.client.Tracker())(action)
	switch action.GetVerb() {
	case "get", "list":
		for _, node := range c.nodes() {
			if c.booting[node.Name] {
				node.Status.Conditions[0].Status = corev1.ConditionTrue
				_ = c.client.Tracker().Update(nodesResource, &node, "") // it has just been listed
			}
		}
		clear(c.booting)
	default:
		if node, ok := result.(*corev1.Node); ok {
			c.onChange(node.Name)
		}
	}
	return true, result, err
}

func (c *fakeCluster) Boot(_ context.Context, m fakes.Machine) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.Name, UID: uuid.NewUUID(), Labels: m.Labels},
		Spec:       corev1.NodeSpec{ProviderID: m.ProviderID, Taints: m.Taints},
		Status: corev1.NodeStatus{
			NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "v" + m.KubernetesVersion},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	if c.slowBoot {
		node.Status.Conditions[0].Status, c.booting[m.Name] = corev1.ConditionFalse, true
	}
	_ = c.client.Tracker().Delete(nodesResource, "", m.Name) // only a reimaged machine has a Node
	defer c.onChange(m.Name)
	return c.client.Tracker().Add(node)
}

func (c *fakeCluster) Remove(_ context.Context, name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.onChange(name)
	return c.client.Tracker().Delete(nodesResource, "", name)
}

func (*fakeCluster) Kubeconfig() []byte                                { return nil }
func (*fakeCluster) Declare(string, map[string]string, []corev1.Taint) {}
func (*fakeCluster) Stop(context.Context) error                        { return nil }
