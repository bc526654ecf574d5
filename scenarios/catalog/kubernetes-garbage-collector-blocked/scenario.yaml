apiVersion: relapse/v1
kind: Scenario
name: kubernetes-garbage-collector-blocked
summary: One custom resource whose conversion webhook is down stops garbage collection in the whole cluster.
incident: https://github.com/kubernetes/kubernetes/issues/101078
labels: [kubernetes, version, other-versions]
subject: kube-controller-manager
needs: [control-plane]
control:
  kubernetes: {version: 1.30.3}

setup:
  # The garbage collector is at work before the fault.
  - apply: {file: web.yaml}
  - wait: &made
      of: &sets {apiVersion: apps/v1, kind: ReplicaSet, selector: app=web}
      all: size(objects) == 1
      within: 1m
  - delete:
      of: &deployment {apiVersion: apps/v1, kind: Deployment, name: web}
  - wait:
      of: *sets
      all: size(objects) == 0
      within: 1m
  - apply: {file: web.yaml}
  - wait: *made
  - apply:
      object:
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: "widgets.${{ namespace }}.example.com"}
        spec:
          group: ${{ namespace }}.example.com
          scope: Cluster
          names: {plural: widgets, kind: Widget}
          versions: [{name: v1, served: true, storage: true, schema: &schema {openAPIV3Schema: {type: object}}}]
  - apply:
      object: {apiVersion: "${{ namespace }}.example.com/v1", kind: Widget, metadata: {name: stored}}

fault:
  # The collector reads the newest version, which takes a webhook that is not there.
  - patch:
      of: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: "widgets.${{ namespace }}.example.com"}
      merge:
        spec:
          versions:
            - {name: v1, served: true, storage: true, schema: *schema}
            - {name: v2, served: true, storage: false, schema: *schema}
          conversion:
            strategy: Webhook
            webhook:
              conversionReviewVersions: [v1]
              clientConfig: {service: {namespace: "${{ namespace }}", name: gone}}
  # It looks for new kinds every 30s, and gives no sign of that which all releases share.
  - wait:
      of: *sets
      all: size(objects) == 1
      for: 35s
  - delete: {of: *deployment}

expect:
  - name: the deleted Deployment's ReplicaSet is collected
    eventually:
      of: *sets
      all: size(objects) == 0
      baseline: false
      within: pod-ready
