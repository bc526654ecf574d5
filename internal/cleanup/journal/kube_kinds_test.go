package journal

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/client-go/discovery"

	"github.com/relapse/relapse/internal/cleanup/cascade"
)

const (
	podSpec     = "spec: {containers: [{name: c, image: i}]}"
	podTemplate = "template: {metadata: {labels: {a: b}}, " + podSpec + "}"
	workload    = "selector: {matchLabels: {a: b}}, " + podTemplate
	jobSpec     = "template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}"
	claimSpec   = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"
	webhooks    = "webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: 'https://127.0.0.1:1'}}]"
	roleBinding = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sample}"
	constraints = "matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [none]}]}"
	devices     = "spec: {devices: {requests: [{name: a, exactly: {deviceClassName: sample}}]}}"
)

// samples holds the fields of one object of each resource. It is named "sample" unless they say otherwise.
var samples = map[string]string{
	"configmaps":             "data: {a: b}, immutable: true",
	"endpoints":              "subsets: [{addresses: [{ip: 10.9.9.9}], ports: [{port: 80}]}]",
	"events":                 "involvedObject: {kind: Pod, namespace: kinds, name: a}, reason: Seen",
	"limitranges":            "spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1Ti}}]}",
	"namespaces":             "",
	"nodes":                  "spec: {unschedulable: true, providerID: 'x://y'}",
	"persistentvolumeclaims": "spec: {storageClassName: none, " + claimSpec + "}",
	"persistentvolumes":      "spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /none}}",
	"pods":                   "spec: {schedulerName: none, containers: [{name: c, image: i}]}",
	"podtemplates":           podTemplate,
	"replicationcontrollers": "spec: {replicas: 0, " + podTemplate + "}",
	"resourcequotas":         "spec: {hard: {count/widgets.example.com: '1'}}",
	"secrets":                "stringData: {a: b}",
	"serviceaccounts":        "",
	"services":               "metadata: {name: exposed}, spec: {type: NodePort, selector: {a: b}, ports: [{port: 80}]}",

	"mutatingwebhookconfigurations.admissionregistration.k8s.io":     webhooks,
	"validatingwebhookconfigurations.admissionregistration.k8s.io":   webhooks,
	"validatingadmissionpolicies.admissionregistration.k8s.io":       "spec: {validations: [{expression: 'true'}], " + constraints + "}",
	"validatingadmissionpolicybindings.admissionregistration.k8s.io": "spec: {policyName: sample, validationActions: [Warn]}",
	"customresourcedefinitions.apiextensions.k8s.io": `metadata: {name: samples.example.com}, spec: {group: example.com, scope: Cluster,
		names: {plural: samples, kind: Sample}, versions: [{name: v1, served: false, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`,
	"apiservices.apiregistration.k8s.io": "metadata: {name: v1.sample.example.com}, spec: {group: sample.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}",

	"controllerrevisions.apps":                       "revision: 1, data: {a: b}",
	"daemonsets.apps":                                "spec: {" + workload + "}",
	"deployments.apps":                               "spec: {replicas: 0, " + workload + "}",
	"replicasets.apps":                               "spec: {replicas: 0, selector: {matchLabels: {c: d}}, template: {metadata: {labels: {c: d}}, " + podSpec + "}}",
	"statefulsets.apps":                              "spec: {replicas: 0, " + workload + "}",
	"horizontalpodautoscalers.autoscaling":           "spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}}",
	"cronjobs.batch":                                 "spec: {suspend: true, schedule: '@yearly', jobTemplate: {spec: {" + jobSpec + "}}}",
	"jobs.batch":                                     "spec: {suspend: true, " + jobSpec + "}",
	"certificatesigningrequests.certificates.k8s.io": "spec: {signerName: example.com/none, usages: [client auth], request: REQUEST}",
	"leases.coordination.k8s.io":                     "spec: {holderIdentity: a}",
	"endpointslices.discovery.k8s.io":                "addressType: IPv4, endpoints: [{addresses: [10.9.9.9]}]",
	"events.events.k8s.io": `metadata: {name: newer}, eventTime: '2026-01-01T00:00:00.000000Z', action: a, reason: Seen, type: Normal,
		reportingController: example.com/a, reportingInstance: a, regarding: {kind: Pod, namespace: kinds, name: a}`,

	"flowschemas.flowcontrol.apiserver.k8s.io":                 "spec: {priorityLevelConfiguration: {name: sample}}",
	"prioritylevelconfigurations.flowcontrol.apiserver.k8s.io": "spec: {type: Limited, limited: {nominalConcurrencyShares: 1, limitResponse: {type: Reject}}}",

	"ingressclasses.networking.k8s.io":              "spec: {controller: example.com/none}",
	"ingresses.networking.k8s.io":                   "spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}",
	"ipaddresses.networking.k8s.io":                 "metadata: {name: 192.0.2.1}, spec: {parentRef: {group: example.com, resource: none, name: a}}",
	"networkpolicies.networking.k8s.io":             "spec: {podSelector: {}}",
	"servicecidrs.networking.k8s.io":                "spec: {cidrs: ['fd00:1::/112']}",
	"runtimeclasses.node.k8s.io":                    "handler: none",
	"poddisruptionbudgets.policy":                   "spec: {minAvailable: 1, selector: {matchLabels: {a: b}}}",
	"clusterrolebindings.rbac.authorization.k8s.io": roleBinding,
	"clusterroles.rbac.authorization.k8s.io":        "",
	"rolebindings.rbac.authorization.k8s.io":        roleBinding,
	"roles.rbac.authorization.k8s.io":               "",
	"deviceclasses.resource.k8s.io":                 "spec: {}",
	"resourceclaims.resource.k8s.io":                devices,
	"resourceclaimtemplates.resource.k8s.io":        "spec: {" + devices + "}",
	"resourceslices.resource.k8s.io":                "spec: {driver: none.example.com, allNodes: true, pool: {name: a, resourceSliceCount: 1}}",
	"priorityclasses.scheduling.k8s.io":             "value: 7",
	"csidrivers.storage.k8s.io":                     "spec: {}",
	"csinodes.storage.k8s.io":                       "spec: {drivers: []}",
	"csistoragecapacities.storage.k8s.io":           "storageClassName: sample",
	"storageclasses.storage.k8s.io":                 "provisioner: example.com/none",
	"volumeattachments.storage.k8s.io":              "spec: {attacher: none.example.com, nodeName: none, source: {persistentVolumeName: none}}",
	"volumeattributesclasses.storage.k8s.io":        "driverName: none.example.com, parameters: {a: b}",
}

// everyKind fails for a resource without a sample, so that a newer Kubernetes brings its kinds into the test.
func everyKind(b *bench) {
	b.namespace("kinds")
	groups, err := b.plane.Kube.Typed.Discovery().ServerPreferredResources()
	must(b, err)
	paths := map[string]string{}
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"create", "delete"}}, groups) {
		root := "/apis/" + group.GroupVersion
		if group.GroupVersion == "v1" {
			root = "/api/v1"
		}
		for _, r := range group.APIResources {
			collection := path.Join(root, r.Name)
			if r.Namespaced {
				collection = path.Join(root, "namespaces/kinds", r.Name)
			}
			to, _ := parseAddress(collection)
			fields, ok := samples[to.qualified()]
			if !ok {
				b.Errorf("there is no sample of %s", to.qualified())
				continue
			}
			if !strings.HasPrefix(fields, "metadata:") {
				fields = "metadata: {name: sample}, " + fields
			}
			body := fmt.Sprintf("{apiVersion: %s, kind: %s, %s}", group.GroupVersion, r.Kind, strings.Replace(fields, "REQUEST", b.signingRequest(), 1))
			if err := b.try(b.plane.Kube, "POST", collection, body); err != nil {
				b.Errorf("%s: %v", collection, err)
				continue
			}
			paths[to.qualified()] = path.Join(collection, yamlObject(b, body)["metadata"].(object)["name"].(string))
		}
	}
	// Controllers add to these two soon after they are made.
	b.await("the Deployment's revision", func() bool { return b.field(paths["deployments.apps"], "metadata", "annotations") != nil })
	b.await("the ServiceCIDR's finalizer", func() bool { return b.field(paths["servicecidrs.networking.k8s.io"], "metadata", "finalizers") != nil })
	node := paths["nodes"]
	delete(paths, "nodes") // its controllers never stop writing to it

	before, uids := map[string]object{}, map[string]string{node: b.uid(node)}
	var refused []string
	for _, resource := range slices.Sorted(maps.Keys(paths)) {
		at := paths[resource]
		before[at], uids[at] = creatable(b.read(at)), b.uid(at)
		err := b.try(b.arm, "DELETE", at, "{propagationPolicy: Background}")
		if _, ok := errors.AsType[cascade.Refusal](err); ok {
			refused = append(refused, strings.Split(resource, ".")[0])
			delete(uids, at)
		} else if err != nil {
			b.Errorf("%s: %v", at, err)
		}
	}
	b.we("DELETE", node, "{}")
	if got := strings.Join(refused, " "); got != "certificatesigningrequests customresourcedefinitions namespaces persistentvolumeclaims persistentvolumes" {
		b.Errorf("refused: %s", got)
	}

	b.crashAndClean()
	for at, uid := range uids {
		if now := b.uid(at); now == "" || now == uid {
			b.Errorf("%s had the UID %s, and has %q", at, uid, now)
		}
	}
	for at, was := range before {
		if differs := difference(was, creatable(b.read(at))); !differs.empty() {
			b.Errorf("%s had %v, and has %v", at, differs.Before, differs.After)
		}
	}
}
