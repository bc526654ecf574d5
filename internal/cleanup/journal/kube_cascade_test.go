package journal

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/relapse/relapse/internal/text/nested"
)

func (b *bench) await(what string, holds func() bool) {
	b.Helper()
	if err := wait.PollUntilContextTimeout(b.Context(), 30*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }); err != nil {
		b.Fatalf("waiting for %s: %v", what, err)
	}
}

// namespace makes one of theirs, and returns the paths of its core and apps resources.
func (b *bench) namespace(name string) (core, apps string) {
	b.they("POST", "/api/v1/namespaces", "{metadata: {name: "+name+"}}")
	core = namespacePath(name)
	b.await("the default ServiceAccount", func() bool { return b.uid(core+"/serviceaccounts/default") != "" })
	return core, "/apis/apps/v1/namespaces/" + name
}

func (b *bench) field(at string, keys ...string) any {
	o, err := b.scope.get(b.Context(), at)
	must(b, err)
	return nested.Get(o, keys...)
}

func (b *bench) uid(at string) string {
	uid, _ := b.field(at, "metadata", "uid").(string)
	return uid
}

// ownedBy is the field of metadata that makes objects the owners of another.
func (b *bench) ownedBy(owners ...string) string {
	var refs []string
	for _, at := range owners {
		refs = append(refs, fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %q}", b.field(at, "apiVersion"), b.field(at, "kind"), b.field(at, "metadata", "name"), b.uid(at)))
	}
	return "ownerReferences: [" + strings.Join(refs, ", ") + "]"
}

func (b *bench) expectOwners(at string, owners ...string) {
	b.Helper()
	refs, has := ownerReferences(b.read(at)), map[string]bool{}
	for _, ref := range refs {
		has[string(ref.UID)] = true
	}
	for _, owner := range owners {
		if !has[b.uid(owner)] || len(refs) != len(owners) {
			b.Errorf("%s has the owners %v, want %v", at, refs, owners)
		}
	}
}

func (b *bench) signingRequest() string {
	_, key, err := ed25519.GenerateKey(nil)
	must(b, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	must(b, err)
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
}

// dependentsComeBack undoes both after the garbage collector has finished and while it is at work.
func dependentsComeBack(b *bench) {
	for i, c := range []struct {
		propagation string
		collected   bool
	}{{"Background", true}, {"Background", false}, {"Foreground", false}, {"Orphan", false}} {
		b := newBench(b.T, b.plane, Site{})
		core, _ := b.namespace(fmt.Sprint("owners", i))
		root := fmt.Sprint("/apis/rbac.authorization.k8s.io/v1/clusterroles/root", i)
		parent, other, shared, secret := core+"/configmaps/parent", core+"/configmaps/other", core+"/configmaps/shared", core+"/secrets/child"
		b.they("POST", "/apis/rbac.authorization.k8s.io/v1/clusterroles", fmt.Sprintf("{metadata: {name: root%d}}", i))
		b.they("POST", core+"/configmaps", "{metadata: {name: other}}")
		b.they("POST", core+"/configmaps", "{metadata: {name: parent, "+b.ownedBy(root)+"}}")
		b.they("POST", core+"/configmaps", "{metadata: {name: shared, "+b.ownedBy(parent, other)+"}}")
		b.they("POST", core+"/secrets", "{metadata: {name: child, "+b.ownedBy(parent)+"}, data: {password: b25jZQ==}}")
		b.they("POST", core+"/pods", "{metadata: {name: run, "+strings.Replace(b.ownedBy(parent), "}", ", controller: true}", 1)+"}, "+samples["pods"]+"}")
		survivor := b.uid(shared)

		b.we("DELETE", root, "{propagationPolicy: "+c.propagation+"}")
		if c.collected {
			b.await("the garbage collector", func() bool { return b.uid(secret) == "" })
			b.crashAndClean()
		} else {
			must(b, b.scope.Undo(b.Context()))
		}
		b.expectOwners(parent, root)
		b.expectOwners(secret, parent)
		b.expectOwners(core+"/pods/run", parent)
		b.expectOwners(shared, parent, other)
		if b.field(secret, "data", "password") != "b25jZQ==" || b.uid(shared) != survivor || len(b.notes.all) > 0 {
			b.Errorf("%+v: the Secret is %v; notes: %s", c, b.read(secret), b.notes.String())
		}
	}
}

// twoRevisions makes a Deployment with an old ReplicaSet, and returns what lists the revisions.
func (b *bench) twoRevisions(namespace string) (deployment string, revisions func() string) {
	_, apps := b.namespace(namespace)
	deployment = apps + "/deployments/web"
	revisions = func() string {
		sets, err := b.plane.Kube.Typed.AppsV1().ReplicaSets(namespace).List(b.Context(), metav1.ListOptions{})
		must(b, err)
		images := map[string]string{}
		for _, set := range sets.Items {
			if owner := metav1.GetControllerOf(&set); owner != nil && string(owner.UID) == b.uid(deployment) {
				images[set.Annotations["deployment.kubernetes.io/revision"]] = set.Spec.Template.Spec.Containers[0].Image
			}
		}
		return fmt.Sprint(images)
	}
	b.they("POST", apps+"/deployments", "{metadata: {name: web}, spec: {replicas: 0, "+workload+"}}")
	b.await("revision 1", func() bool { return revisions() == "map[1:i]" })
	b.they("PATCH", deployment, "{spec: {template: {spec: {containers: [{name: c, image: j}]}}}}")
	b.await("revision 2", func() bool { return revisions() == "map[1:i 2:j]" })
	return deployment, revisions
}

func deploymentHistory(b *bench) {
	deployment, revisions := b.twoRevisions("history")
	b.we("DELETE", deployment, "{}")
	must(b, b.scope.Undo(b.Context()))
	if got := revisions(); got != "map[1:i 2:j]" {
		b.Errorf("the revisions are %s", got)
	}
}

func prunedComesBack(b *bench) {
	deployment, revisions := b.twoRevisions("pruned")
	core := namespacePath("pruned")
	b.they("POST", core+"/services", "{metadata: {name: manual}, spec: {ports: [{port: 80}]}}")
	b.they("POST", core+"/endpoints", "{metadata: {name: manual}, "+samples["endpoints"]+"}")
	b.they("POST", "/api/v1/nodes", "{metadata: {name: tainted}}")
	defer b.they("DELETE", "/api/v1/nodes/tainted", "{}")
	b.they("POST", core+"/pods", "{metadata: {name: bare}, spec: {nodeName: tainted, terminationGracePeriodSeconds: 0, containers: [{name: c, image: i}]}}")
	unchanged := b.snapshot(core+"/endpoints/manual", core+"/pods/bare")

	b.we("PATCH", deployment, "{spec: {revisionHistoryLimit: 0}}")
	b.we("DELETE", core+"/services/manual", "{}")
	b.we("PATCH", "/api/v1/nodes/tainted", "{spec: {taints: [{key: out, effect: NoExecute}]}}")
	b.await("the controllers", func() bool {
		return revisions() == "map[2:j]" && b.uid(core+"/endpoints/manual")+b.uid(core+"/pods/bare") == ""
	})
	must(b, b.scope.Undo(b.Context()))
	unchanged()
	if got := revisions(); got != "map[1:i 2:j]" {
		b.Errorf("the revisions are %s", got)
	}
}

func finishedJob(b *bench) {
	b.namespace("finished")
	const job = "/apis/batch/v1/namespaces/finished/jobs/migrate"
	pods := b.plane.Kube.Typed.CoreV1().Pods("finished")
	b.they("POST", strings.TrimSuffix(job, "/migrate"), "{metadata: {name: migrate}, spec: {"+jobSpec+"}}")
	var first string
	b.await("its pod", func() bool {
		list, err := pods.List(b.Context(), metav1.ListOptions{})
		if err == nil && len(list.Items) > 0 {
			first = list.Items[0].Name
		}
		return first != ""
	})
	b.they("PATCH", namespacePath("finished")+"/pods/"+first+"/status", "{status: {phase: Succeeded}}")
	b.await("its end", func() bool { return isFinished(object{"status": b.field(job, "status")}) })
	status := b.field(job, "status")

	b.we("DELETE", job, "{propagationPolicy: Background}")
	b.crashAndClean()
	if !same(status, b.field(job, "status")) || b.field(job, "spec", "suspend") != false {
		b.Errorf("it had the status %v, and has %v with %v", status, b.field(job, "status"), b.field(job, "spec"))
	}
	list, err := pods.List(b.Context(), metav1.ListOptions{FieldSelector: "metadata.name!=" + first})
	if err != nil || len(list.Items) > 0 {
		b.Errorf("it has run again: %v, %v", list, err)
	}
}

func lossIsRefused(b *bench) {
	core, apps := b.namespace("data")
	set := func(name, policy string) string {
		b.they("POST", apps+"/statefulsets", fmt.Sprintf(`{metadata: {name: %s}, spec: {replicas: 2, podManagementPolicy: Parallel, %s,
			persistentVolumeClaimRetentionPolicy: {%s}, volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: none, %s}}]}}`, name, workload, policy, claimSpec))
		b.await("its claims", func() bool { return b.uid(core+"/persistentvolumeclaims/data-"+name+"-1") != "" })
		return apps + "/statefulsets/" + name
	}
	deleting, retaining := set("db", "whenDeleted: Delete, whenScaled: Delete"), set("kept", "")
	b.they("POST", core+"/persistentvolumeclaims", "{metadata: {name: data-db-3}, "+samples["persistentvolumeclaims"]+"}")
	b.they("POST", core+"/configmaps", "{metadata: {name: owner}}")
	b.they("POST", core+"/persistentvolumeclaims", "{metadata: {name: owned, "+b.ownedBy(core+"/configmaps/owner")+"}, "+samples["persistentvolumeclaims"]+"}")
	b.they("POST", core+"/secrets", "{metadata: {name: token, annotations: {kubernetes.io/service-account.name: default}}, type: kubernetes.io/service-account-token}")
	b.they("POST", core+"/services", "{metadata: {name: public}, spec: {type: LoadBalancer, ports: [{port: 80}]}}")
	b.they("PATCH", core+"/services/public/status", "{status: {loadBalancer: {ingress: [{ip: 192.0.2.7}]}}}")
	b.they("POST", "/api/v1/persistentvolumes", "{metadata: {name: released}, "+samples["persistentvolumes"]+"}")
	b.they("POST", core+"/pods", "{metadata: {name: pet, labels: {role: pet}}, "+samples["pods"]+"}")
	replicaSet := func(role string) string {
		return fmt.Sprintf("{metadata: {name: %s}, spec: {replicas: 0, selector: {matchLabels: {role: %[1]s}}, template: {metadata: {labels: {role: %[1]s}}, %s}}}", role, samples["pods"])
	}
	b.they("POST", apps+"/replicasets", replicaSet("cattle"))

	for _, c := range [][4]string{
		{"POST", apps + "/replicasets", replicaSet("pet"), "would adopt Pod/pet"},
		{"PATCH", core + "/pods/pet", "{metadata: {labels: {role: cattle}}}", "adopted by ReplicaSet/cattle"},
		{"PATCH", core + "/configmaps/owner", "{immutable: true}", "immutable"},
		{"PATCH", deleting, "{spec: {replicas: 1}}", "data-db-1"},
		{"PATCH", deleting + "/scale", "{spec: {replicas: 0}}", "data-db-0"},
		{"PATCH", deleting, "{spec: {ordinals: {start: 1}}}", "data-db-0"},
		{"PATCH", deleting, "{spec: {replicas: 4}}", "data-db-3"},
		{"DELETE", deleting, "{}", "whenDeleted"},
		{"PATCH", retaining, "{spec: {replicas: 1, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}}", "data-kept-1"},
		{"DELETE", core + "/configmaps/owner", "{}", "would delete PersistentVolumeClaim/owned"},
		{"DELETE", core + "/configmaps", "{}", "would delete PersistentVolumeClaim/owned"},
		{"DELETE", core + "/serviceaccounts/default", "{}", "its token in Secret/token"},
		{"DELETE", core + "/services/public", "{}", "address"},
		{"PATCH", core + "/services/public", "{spec: {type: NodePort}}", "address"},
		{"PATCH", "/api/v1/persistentvolumes/released", "{spec: {persistentVolumeReclaimPolicy: Delete}}", "reclaim policy"},
		{"PATCH", core + "/configmaps/owner", "{metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: none, uid: none}]}}", "garbage-collected"},
	} {
		b.fails(b.try(b.arm, c[0], c[1], c[2]), c[3])
	}
	if left := b.scope.pending(); len(left) > 0 {
		b.Errorf("the refusals left %v in the journal", left)
	}

	// Nothing of theirs is lost by these.
	b.we("PATCH", retaining, "{spec: {replicas: 0}}")
	b.we("PATCH", deleting, "{spec: {replicas: 3}}")
	b.await("the new claim", func() bool { return b.uid(core+"/persistentvolumeclaims/data-db-2") != "" })
	b.we("PATCH", deleting, "{spec: {replicas: 2}}")
	must(b, b.scope.Undo(b.Context()))
}

func blindDeletion(b *bench) {
	b.they("POST", configMaps, "{metadata: {name: unseen}}")
	unchanged := b.snapshot(configMaps + "/unseen")
	b.through(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !strings.HasSuffix(req.URL.Path, "/secrets") {
			return next.RoundTrip(req)
		}
		refusal := httptest.NewRecorder()
		refusal.WriteHeader(http.StatusForbidden)
		return refusal.Result(), nil
	})
	b.fails(b.try(b.arm, "DELETE", configMaps+"/unseen", "{}"), "the right to list secrets")
	unchanged()
}
