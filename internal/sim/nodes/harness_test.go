package nodes

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/testenv/planetest"
)

// lab is a cluster on a real control plane. Each test boots machines of its own.
type lab struct {
	*Cluster
	mu    sync.Mutex
	notes []string
}

func TestOnARealControlPlane(t *testing.T) {
	plane := planetest.StartWith(t, controlplane.Options{NodeGrace: 8 * time.Second})
	l := &lab{}
	var err error
	l.Cluster, err = Start(t.Context(), plane.Kube, Options{Listen: plane.Listen, Heartbeat: time.Second, StatusEvery: 2 * time.Second, InTreeDisks: true, Note: func(text string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.notes = append(l.notes, text)
	}})
	must(t, err)
	t.Cleanup(func() { must(t, l.Stop(context.Background())) })
	await(t, "the default service account", func() bool {
		_, err := l.api.CoreV1().ServiceAccounts("default").Get(t.Context(), "default", metav1.GetOptions{})
		return err == nil
	})

	// They mostly wait, so they all run at once, whatever -parallel says.
	var wg sync.WaitGroup
	for name, test := range map[string]func(*testing.T){
		"labels and taints come with registration only": l.testRegistration,
		"a refused kubelet keeps trying":                l.testRefusal,
		"a deleted Node returns on restart":             l.testDeletedNode,
		"a power cut is noticed":                        l.testPowerCut,
		"the node webhook guards what a pool declares":  l.testWebhook,
		"workloads run and end":                         l.testWorkloads,
		"annotations script a pod":                      l.testAnnotations,
		"a pod waits for its volume":                    l.testVolumes,
		"a pod waits for its in-tree disk":              l.testInTreeDisk,
		"an idle Node's status is written":              l.testIdleStatus,
	} {
		wg.Go(func() { t.Run(name, test) })
	}
	wg.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, is func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, 2*time.Minute, true,
		func(context.Context) (bool, error) { return is(), nil }) != nil {
		t.Fatalf("never saw %s", what)
	}
}

func (l *lab) boot(t *testing.T, name string) {
	t.Helper()
	must(t, l.Boot(t.Context(), fakes.Machine{Name: name, KubernetesVersion: "1.34.3"}))
}

func (l *lab) noted(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.notes, func(note string) bool { return strings.Contains(note, text) })
}

// node and pod return an empty object for one that is not there.
func (l *lab) node(t *testing.T, name string) *corev1.Node {
	node, _ := l.api.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
	return node
}

func (l *lab) pod(t *testing.T, name string) *corev1.Pod {
	pod, _ := l.api.CoreV1().Pods("default").Get(t.Context(), name, metav1.GetOptions{})
	return pod
}

func podOn(node string) corev1.PodSpec {
	return corev1.PodSpec{
		NodeSelector: map[string]string{corev1.LabelHostname: node},
		Containers:   []corev1.Container{{Name: "main", Image: "pause"}},
	}
}

func (l *lab) run(t *testing.T, name string, spec corev1.PodSpec, annotations map[string]string) {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}, Spec: spec}
	_, err := l.api.CoreV1().Pods("default").Create(t.Context(), pod, metav1.CreateOptions{})
	must(t, err)
}

// shows is what kubectl would put under STATUS, or "Ready".
func shows(pod *corev1.Pod) string {
	switch {
	case slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	}):
		return "Ready"
	case pod.Status.Reason != "":
		return pod.Status.Reason
	case len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].State.Waiting != nil:
		return pod.Status.ContainerStatuses[0].State.Waiting.Reason
	}
	return string(pod.Status.Phase)
}

func (l *lab) awaitPod(t *testing.T, name, status string) {
	t.Helper()
	await(t, "pod "+name+" "+status, func() bool { return shows(l.pod(t, name)) == status })
}
