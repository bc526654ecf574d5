apiVersion: relapse/v1
kind: Scenario
name: kubernetes-apply-ignores-crd-deletion
summary: Server-side apply creates a custom resource while its definition is being deleted.
incident: https://github.com/kubernetes/kubernetes/issues/121490
labels: [kubernetes, version, other-versions]
subject: kube-apiserver
control:
  kubernetes: {version: 1.32.3}

setup:
  - apply:
      object:
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: "widgets.${{ namespace }}.example.com"}
        spec:
          group: ${{ namespace }}.example.com
          scope: Cluster
          names: {plural: widgets, kind: Widget}
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  # The finalizer will keep the definition in Terminating.
  - apply:
      object: {apiVersion: "${{ namespace }}.example.com/v1", kind: Widget, metadata: {name: first, finalizers: [example.com/hold]}}

fault:
  - delete:
      of: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: "widgets.${{ namespace }}.example.com"}
  - wait:
      of: &first {apiVersion: "${{ namespace }}.example.com/v1", kind: Widget, name: first}
      each: has(object.metadata.deletionTimestamp)
      within: 1m
      for: 1s
  - apply: {file: late.yaml}
    mayFail: [Forbidden, MethodNotAllowed]
  # The clean-up takes no finalizer off, so this cannot wait for it.
  - patch: {of: *first, merge: {metadata: {finalizers: null}}}

expect:
  - name: no Widget is created
    always:
      of: {apiVersion: v1, kind: ConfigMap, name: widget-was-created}
      all: size(objects) == 0
