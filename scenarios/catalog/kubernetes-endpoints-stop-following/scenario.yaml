apiVersion: relapse/v1
kind: Scenario
name: kubernetes-endpoints-stop-following
summary: Once a webhook has undone one update of a Service's Endpoints, they never follow its pods again.
incident: https://github.com/kubernetes/kubernetes/issues/126578
labels: [kubernetes, admission, version, other-versions]
subject: kube-controller-manager
needs: [host-webhooks, nodes]
control:
  kubernetes: {version: 1.30.3}

setup:
  # It leaves nothing of an update, so the API server writes nothing.
  - serveWebhook:
      name: undo-endpoints
      rules: [{operations: [CREATE, UPDATE], apiGroups: [""], resources: [endpoints]}]
      namespaceSelector: kubernetes.io/metadata.name=${{ namespace }}
      merge: {subsets: null, metadata: {annotations: null, managedFields: null}}
  - apply:
      object: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
  - wait:
      of: &endpoints {apiVersion: v1, kind: Endpoints, name: web}
      all: size(objects) == 1
      within: 1m

fault:
  - apply:
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: first, labels: {app: web}}
        spec: &pod
          containers: [{name: web, image: "registry.k8s.io/pause:3.10.1"}]
  # An update that is undone leaves no trace, so this waits for the EndpointSlice, and a little longer.
  - wait:
      of: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, selector: kubernetes.io/service-name=web}
      all: objects.exists(slice, slice.endpoints != null && slice.endpoints.exists(e, e.conditions.ready))
      within: node-ready
      for: 2s
  - removeWebhook: {name: undo-endpoints}
  - apply:
      object: {apiVersion: v1, kind: Pod, metadata: {name: second, labels: {app: web}}, spec: *pod}

expect:
  - name: the Endpoints list both pods
    eventually:
      of: *endpoints
      each: object.?subsets.orValue([]).exists(subset, size(subset.?addresses.orValue([])) == 2)
      baseline: false
      within: pod-ready
