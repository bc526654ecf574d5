package journal

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/relapse/relapse/internal/component/controlplane"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/internal/text/nested"
)

const configMaps = "/api/v1/namespaces/default/configmaps"

// bench is a scope on a real cluster. Only arm's writes are journalled.
type bench struct {
	*testing.T
	plane *controlplane.Plane
	j     *Journal
	scope *Scope
	arm   *kube.Client
	notes lines
}

func newBench(t *testing.T, plane *controlplane.Plane, site Site) *bench {
	b := &bench{T: t, plane: plane, j: start(t)}
	var err error
	site.Context, err = kube.LoadContext(plane.KubeconfigFile, currentContext(t, plane))
	must(t, err)
	site.Kube, site.Note = plane.Kube, b.notes.add
	b.scope = b.j.Scope(site)
	b.arm, err = b.scope.Kube()
	must(t, err)
	return b
}

func currentContext(t *testing.T, plane *controlplane.Plane) string {
	only, err := kube.ParseContext(plane.Kubeconfig)
	must(t, err)
	return only.Name
}

func (b *bench) try(c *kube.Client, method, path, body string) error {
	req := (&Scope{site: Site{Kube: c}}).call(method, path)
	if method == http.MethodPatch {
		req.SetHeader("Content-Type", string(types.MergePatchType))
	}
	return submit(b.Context(), req, yamlObject(b, body))
}

func (b *bench) we(method, path, body string) { b.Helper(); must(b, b.try(b.arm, method, path, body)) }

func (b *bench) they(method, path, body string) {
	b.Helper()
	must(b, b.try(b.plane.Kube, method, path, body))
}

func (b *bench) read(path string) object {
	o, err := b.scope.get(b.Context(), path)
	must(b, err)
	if o == nil {
		return nil
	}
	o = content(o)
	delete(o, "status")
	return o
}

// snapshot returns a function that fails unless the objects are as they are now.
func (b *bench) snapshot(paths ...string) func() {
	was := map[string]object{}
	for _, path := range paths {
		was[path] = b.read(path)
	}
	return func() {
		b.Helper()
		for _, path := range paths {
			if diff := cmp.Diff(was[path], b.read(path)); diff != "" {
				b.Errorf("%s:\n%s", path, diff)
			}
		}
	}
}

// through sends all the scope's requests, the undo's too, by way of send.
func (b *bench) through(send func(*http.Request, http.RoundTripper) (*http.Response, error)) {
	var err error
	b.scope.site.Kube, err = b.plane.Kube.Wrapped(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) { return send(req, next) })
	})
	must(b, err)
	b.arm, err = b.scope.Kube()
	must(b, err)
}

func (b *bench) crashAndClean() string {
	b.Helper()
	die(b.T, b.j)
	said, err := clean(b.T, Cleaner{})
	must(b, err)
	return said
}

func (b *bench) fails(err error, want string) {
	b.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		b.Errorf("got %v, want %q", err, want)
	}
}

func TestOnARealCluster(t *testing.T) {
	plane := planetest.Start(t)
	for name, test := range map[string]func(*bench){
		"every verb of a typed client":          everyVerb,
		"others' changes stay":                  othersChangesStay,
		"a fault and its remedy cancel out":     faultAndRemedy,
		"a Secret is sealed":                    secretIsSealed,
		"no journal, no change":                 noJournalNoChange,
		"a creation that never happened":        creationThatNeverHappened,
		"another cluster is refused":            anotherCluster,
		"what cannot come back stays":           cannotComeBack,
		"a guard in the way of an undo":         guardInTheWay,
		"a cancelled write is still undone":     cancelledWrite,
		"a write during the undo stays":         writeDuringUndo,
		"a write that timed out is undone":      timedOutWrite,
		"a key outlasts its Secret's undo":      keyOutlastsUndo,
		"a pod is left to its controller":       controlledPod,
		"dependents come back with their owner": dependentsComeBack,
		"a Deployment keeps its history":        deploymentHistory,
		"a finished Job does not run again":     finishedJob,
		"what controllers prune comes back":     prunedComesBack,
		"a loss of data is refused":             lossIsRefused,
		"a deletion needs the right to look":    blindDeletion,
		"claims that will stay are named":       claimsAreNamed,
		"cordons only":                          cordonsOnly,
		"the arm's namespace takes one line":    ownNamespace,
	} {
		t.Run(name, func(t *testing.T) { test(newBench(t, plane, Site{Namespace: "arm"})) })
	}
	t.Run("read-only", func(t *testing.T) {
		b := newBench(t, plane, Site{ReadOnly: true})
		b.fails(b.try(b.arm, "POST", configMaps, "{metadata: {name: read-only}}"), "read-only")
		_, err := b.arm.Typed.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "read-only"}}, metav1.CreateOptions{DryRun: []string{"All"}})
		if err != nil || b.read(configMaps+"/read-only") != nil || b.j.file != nil {
			t.Errorf("a dry run must pass, and leave nothing: %v", err)
		}
	})
	t.Run("a stuck deletion is listed", func(t *testing.T) {
		b := newBench(t, plane, Site{DefaultTimeout: 1})
		b.we("POST", configMaps, "{metadata: {name: stuck, finalizers: [example.com/hold]}}")
		b.fails(b.j.Close(t.Context()), "configmaps/stuck in default: it is still being deleted")
		b.they("PATCH", configMaps+"/stuck", "{metadata: {finalizers: null}}")
		_, err := clean(t, Cleaner{})
		if err != nil || Dead("run-1") {
			t.Errorf("clean must finish the job: %v", err)
		}
	})
	// It goes last, since it leaves an object of every kind in the cluster.
	t.Run("every built-in kind comes back", func(t *testing.T) { everyKind(newBench(t, plane, Site{})) })
}

func everyVerb(b *bench) {
	ctx, maps := b.Context(), b.arm.Typed.CoreV1().ConfigMaps("default")
	paths := []string{configMaps + "/applied-anew", "/api/v1/namespaces/default/pods/bare", "/apis/apps/v1/namespaces/default/replicasets/web"}
	for _, name := range []string{"updated", "applied", "patched", "deleted", "swept", "replaced"} {
		b.they("POST", configMaps, fmt.Sprintf("{metadata: {name: %s, labels: {role: %[1]s}}, data: {a: one}}", name))
		paths = append(paths, configMaps+"/"+name)
	}
	const pod = "spec: {containers: [{name: c, image: i}]}"
	b.they("POST", "/api/v1/namespaces/default/pods", "{metadata: {name: bare}, "+pod+"}")
	b.they("POST", "/apis/apps/v1/namespaces/default/replicasets", "{metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, "+pod+"}}}")
	unchanged := b.snapshot(paths...)

	generated, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "made-"}}, metav1.CreateOptions{})
	must(b, err)
	_, err = maps.Update(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "updated"}, Data: map[string]string{"b": "two"}}, metav1.UpdateOptions{})
	must(b, err)
	var versions []string
	for _, name := range []string{"applied", "applied-anew", "applied-anew"} {
		applied, err := maps.Apply(ctx, applycorev1.ConfigMap(name, "default").WithData(map[string]string{"a": "two"}), metav1.ApplyOptions{FieldManager: "test", Force: true})
		must(b, err)
		versions = append(versions, applied.ResourceVersion)
	}
	if versions[1] != versions[2] {
		b.Error("applying the same object again has changed it")
	}
	_, err = maps.Patch(ctx, "patched", types.JSONPatchType, []byte(`[{"op":"remove","path":"/data"}]`), metav1.PatchOptions{})
	must(b, err)
	must(b, maps.Delete(ctx, "deleted", metav1.DeleteOptions{}))
	must(b, maps.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "role=swept"}))
	must(b, maps.Delete(ctx, "replaced", metav1.DeleteOptions{}))
	b.we("POST", configMaps, "{metadata: {name: replaced}}")
	must(b, b.arm.Typed.CoreV1().Pods("default").EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: "bare"}}))
	b.we("PATCH", "/apis/apps/v1/namespaces/default/replicasets/web/scale", "{spec: {replicas: 1}}")
	if b.read(configMaps+"/swept") != nil || nested.Text(b.read(configMaps+"/applied"), "data", "a") != "two" {
		b.Fatal("the changes were not made")
	}

	b.crashAndClean()
	unchanged()
	if b.read(configMaps+"/"+generated.Name) != nil {
		b.Errorf("%s is still there", generated.Name)
	}
}

func othersChangesStay(b *bench) {
	b.they("POST", configMaps, "{metadata: {name: shared}, data: {a: one, b: one}}")
	b.they("POST", configMaps, "{metadata: {name: remade}, data: {by: first}}")
	b.we("PATCH", configMaps+"/shared", "{data: {a: ours, b: ours}}")
	b.we("POST", configMaps, "{metadata: {name: taken}}")
	b.we("DELETE", configMaps+"/remade", "{}")
	b.they("PATCH", configMaps+"/shared", "{data: {a: theirs, c: theirs}}")
	b.they("DELETE", configMaps+"/taken", "{}")
	b.they("POST", configMaps, "{metadata: {name: taken}}")
	b.they("POST", configMaps, "{metadata: {name: remade}, data: {by: them}}")
	unchanged := b.snapshot(configMaps+"/taken", configMaps+"/remade")

	must(b, b.scope.Undo(b.Context()))
	unchanged()
	if diff := cmp.Diff(object{"a": "theirs", "b": "one", "c": "theirs"}, b.read(configMaps + "/shared")["data"]); diff != "" {
		b.Error(diff)
	}
	if notes := b.notes.String(); len(b.notes.all) != 3 || !strings.Contains(notes, "left data.a of configmaps/shared in default") {
		b.Errorf("the notes are:\n%s", notes)
	}
	b.fails(b.try(b.arm, "POST", configMaps, "{metadata: {name: late}}"), "the clean-up has begun")
}

func faultAndRemedy(b *bench) {
	b.they("POST", configMaps, "{metadata: {name: cured}, data: {a: one}}")
	b.we("PATCH", configMaps+"/cured", "{data: null}")
	b.we("PATCH", configMaps+"/cured", "{data: {a: one}}")
	version := func() any {
		o, _ := b.scope.get(b.Context(), configMaps+"/cured")
		return nested.Get(o, "metadata", "resourceVersion")
	}
	cured := version()
	must(b, b.scope.Undo(b.Context()))
	if version() != cured {
		b.Error("the undo wrote to an object that was as it had been")
	}
}

func secretIsSealed(b *bench) {
	const secrets = "/api/v1/namespaces/default/secrets"
	for _, name := range []string{"deleted", "patched"} {
		b.they("POST", secrets, "{metadata: {name: "+name+"}, stringData: {key: planted-old}}")
	}
	unchanged := b.snapshot(secrets+"/deleted", secrets+"/patched", b.scope.keyPath())
	b.we("DELETE", secrets+"/deleted", "{}")
	b.we("PATCH", secrets+"/patched", "{stringData: {key: planted-new}}")
	b.we("POST", secrets, "{metadata: {name: made}, stringData: {key: planted-new}}")
	data, err := os.ReadFile(b.j.file.f.Name())
	must(b, err)
	for _, planted := range []string{"planted", base64.StdEncoding.EncodeToString([]byte("planted-o")), base64.StdEncoding.EncodeToString([]byte("planted-n")), base64.StdEncoding.EncodeToString(b.scope.key)} {
		if bytes.Contains(data, []byte(planted)) {
			b.Errorf("%s is in the journal:\n%s", planted, data)
		}
	}
	b.crashAndClean()
	unchanged()
}

func noJournalNoChange(b *bench) {
	b.they("POST", configMaps, "{metadata: {name: safe}}")
	unchanged := b.snapshot(configMaps+"/safe", configMaps+"/unmade", configMaps+"/early")
	b.we("POST", configMaps, "{metadata: {name: early}}")
	die(b.T, b.j) // every write to the file now fails
	b.fails(b.try(b.arm, "POST", configMaps, "{metadata: {name: unmade}}"), "its undo cannot be written down")
	b.fails(b.try(b.arm, "PATCH", configMaps+"/safe", "{data: {a: b}}"), "its undo cannot be written down")
	b.fails(b.try(b.arm, "DELETE", configMaps+"/safe", "{}"), "its undo cannot be written down")
	must(b, b.j.Close(b.Context()))
	unchanged()
}

func creationThatNeverHappened(b *bench) {
	b.j.step = func(name string) {
		if name == "recorded" {
			b.they("POST", configMaps, "{metadata: {name: raced}}")
			die(b.T, b.j)
		}
	}
	if err := b.try(b.arm, "POST", configMaps, "{metadata: {name: raced}}"); !apierrors.IsAlreadyExists(err) {
		b.Fatal(err)
	}
	if !Dead("run-1") {
		b.Fatal("there is no entry to replay")
	}
	if b.crashAndClean(); b.read(configMaps+"/raced") == nil {
		b.Error("clean deleted someone else's object")
	}
}

func anotherCluster(b *bench) {
	b.j.clusters.Store(b.plane.Kube, "the UID of another kube-system")
	b.we("POST", configMaps, "{metadata: {name: elsewhere}}")
	ran := b.TempDir() + "/ran"
	must(b, b.scope.Command([]string{"touch", ran}, ".", nil))
	die(b.T, b.j)
	_, err := clean(b.T, Cleaner{})
	b.fails(err, "not the cluster that was changed")
	if _, err := os.Stat(ran); err == nil || b.read(configMaps+"/elsewhere") == nil {
		b.Error("clean went ahead")
	}
}

func cannotComeBack(b *bench) {
	b.they("POST", "/api/v1/namespaces", "{metadata: {name: theirs}}")
	unchanged := b.snapshot("/api/v1/namespaces/theirs")
	b.fails(b.try(b.arm, "DELETE", "/api/v1/namespaces/theirs", "{}"), "could not be brought back")
	unchanged()
}

func guardInTheWay(b *bench) {
	const group = "/apis/admissionregistration.k8s.io/v1/"
	b.they("POST", configMaps, "{metadata: {name: guarded}}")
	unchanged := b.snapshot(configMaps+"/guarded", group+"validatingadmissionpolicies/frozen")
	b.we("POST", group+"validatingadmissionpolicies", `{metadata: {name: frozen}, spec: {validations: [{expression: "has(object.data)"}],
		matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps], resourceNames: [guarded]}]}}}`)
	b.we("POST", group+"validatingadmissionpolicybindings", "{metadata: {name: frozen}, spec: {policyName: frozen, validationActions: [Deny]}}")
	b.we("PATCH", configMaps+"/guarded", "{data: {a: b}}")
	for live := false; !live; {
		_, err := b.plane.Kube.Typed.CoreV1().ConfigMaps("default").Patch(b.Context(), "guarded", types.MergePatchType, []byte(`{"data":null}`), metav1.PatchOptions{DryRun: []string{"All"}})
		live = apierrors.IsInvalid(err)
		must(b, sleep(b.Context(), 50*time.Millisecond))
	}
	must(b, b.scope.Undo(b.Context()))
	unchanged()
}

// cancelledWrite has Ctrl-C come, and the undo start, while a write is on its way.
func cancelledWrite(b *bench) {
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	undone := make(chan error, 1)
	b.through(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method == http.MethodPost {
			cancel()
			go func() { undone <- b.scope.Undo(b.Context()) }()
			time.Sleep(200 * time.Millisecond) // time for an undo to overtake it, if one can
			if req.Context().Err() != nil {
				b.Error("the write was cut off, so nobody knows whether it will land")
			}
		}
		return next.RoundTrip(req)
	})
	_, _ = b.arm.Typed.CoreV1().ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "cancelled"}}, metav1.CreateOptions{})
	must(b, <-undone)
	if b.read(configMaps+"/cancelled") != nil {
		b.Error("the write landed after its undo")
	}
}

func writeDuringUndo(b *bench) {
	b.they("POST", configMaps, "{metadata: {name: overtaken}, data: {a: one}}")
	b.we("PATCH", configMaps+"/overtaken", "{data: {a: ours}}")
	b.through(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method == http.MethodPatch {
			b.they("PATCH", configMaps+"/overtaken", "{data: {a: theirs}}")
		}
		return next.RoundTrip(req)
	})
	must(b, b.scope.Undo(b.Context()))
	if got := nested.Text(b.read(configMaps+"/overtaken"), "data", "a"); got != "theirs" {
		b.Errorf("it holds %q", got)
	}
}

func timedOutWrite(b *bench) {
	b.through(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err == nil && req.Method == http.MethodPost {
			resp.StatusCode = http.StatusGatewayTimeout
		}
		return resp, err
	})
	if err := b.try(b.arm, "POST", configMaps, "{metadata: {name: timed-out}}"); err == nil || b.read(configMaps+"/timed-out") == nil {
		b.Fatalf("the write must land and fail: %v", err)
	}
	must(b, b.scope.Undo(b.Context()))
	if b.read(configMaps+"/timed-out") != nil {
		b.Error("it is still there")
	}
}

func keyOutlastsUndo(b *bench) {
	const secrets = "/api/v1/namespaces/default/secrets"
	b.scope.site.DefaultTimeout = 1
	b.they("POST", secrets, "{metadata: {name: delayed}, stringData: {key: planted}}")
	unchanged := b.snapshot(secrets+"/delayed", b.scope.keyPath())
	b.we("DELETE", secrets+"/delayed", "{}")
	b.through(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method == http.MethodPost {
			return nil, errors.New("the network is down")
		}
		return next.RoundTrip(req)
	})
	b.fails(b.scope.Undo(b.Context()), "the network is down")
	b.crashAndClean()
	unchanged()
}

func controlledPod(b *bench) {
	const pods = "/api/v1/namespaces/default/pods"
	b.they("POST", configMaps, "{metadata: {name: owner}}")
	owner, err := b.scope.get(b.Context(), configMaps+"/owner")
	must(b, err)
	b.they("POST", pods, fmt.Sprintf(`{spec: {containers: [{name: c, image: i}]}, metadata: {name: owned,
		ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %q, controller: true}]}}`, nested.Text(owner, "metadata", "uid")))
	b.we("DELETE", pods+"/owned", "{}")
	must(b, b.scope.Undo(b.Context()))
	if b.read(pods+"/owned") != nil {
		b.Error("the undo brought it back, beside the one that its controller would make")
	}
}

func claimsAreNamed(b *bench) {
	b.we("POST", "/apis/apps/v1/namespaces/default/statefulsets", `{metadata: {name: db}, spec: {replicas: 0, selector: {matchLabels: {app: db}},
		template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: i}]}},
		volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`)
	must(b, b.scope.Undo(b.Context()))
	if notes := b.notes.String(); !strings.Contains(notes, "the claims of StatefulSet db") {
		b.Errorf("the notes are %q", notes)
	}
}

func cordonsOnly(b *bench) {
	const nodes = "/api/v1/nodes"
	b.they("POST", nodes, "{metadata: {name: open}}")
	b.they("POST", nodes, "{metadata: {name: closed}, spec: {unschedulable: true}}")
	repair, err := b.scope.Cordons()
	must(b, err)
	b.they("PATCH", nodes+"/closed", "{spec: {unschedulable: null}}") // as a reimage does
	for _, name := range []string{"/open", "/closed"} {
		must(b, b.try(repair, "PATCH", nodes+name, "{metadata: {labels: {mended: sure}}, spec: {unschedulable: true}}"))
	}
	b.crashAndClean()
	open, closed := b.read(nodes+"/open"), b.read(nodes+"/closed")
	if nested.Get(open, "spec", "unschedulable") != nil || nested.Text(open, "metadata", "labels", "mended") != "sure" || nested.Get(closed, "spec", "unschedulable") != true {
		b.Errorf("got %v and %v", open, closed)
	}
}

func ownNamespace(b *bench) {
	b.we("POST", "/api/v1/namespaces", "{metadata: {name: arm}}")
	b.we("POST", "/api/v1/namespaces/arm/configmaps", "{metadata: {name: inside}}")
	b.we("PATCH", "/api/v1/namespaces/arm/configmaps/inside", "{data: {a: b}}")
	must(b, b.scope.Undo(b.Context()))
	going, _ := b.scope.get(b.Context(), namespacePath("arm"))
	if len(b.scope.pending()) != 1 || nested.Get(going, "metadata", "deletionTimestamp") == nil {
		b.Errorf("Undo must start the one deletion and not await it: %v", b.scope.pending())
	}
	must(b, b.j.Close(b.Context()))
	if b.read(namespacePath("arm")) != nil || Dead("run-1") {
		b.Error("Close must await it, and remove the journal")
	}
}
