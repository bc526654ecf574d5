apiVersion: relapse/v1
kind: Scenario
name: admission-mutated-replicasets
summary: A webhook changes each new ReplicaSet, so its Deployment does not recognise it and makes another.
incident: https://github.com/open-policy-agent/gatekeeper/issues/2963
labels: [admission, controllers]
subject: webhook/no-service-links
needs: [host-webhooks]

setup:
  - serveWebhook:
      name: no-service-links
      rules: [{operations: [CREATE], apiGroups: [apps], resources: [replicasets]}]
      namespaceSelector: kubernetes.io/metadata.name=${{ namespace }}
      merge: {spec: {template: {spec: {enableServiceLinks: false}}}}

guard:
  # The same change, made where no controller compares it with a template.
  - serveWebhook:
      name: no-service-links
      rules: [{operations: [CREATE], apiGroups: [""], resources: [pods]}]
      namespaceSelector: kubernetes.io/metadata.name=${{ namespace }}
      merge: {spec: {enableServiceLinks: false}}

fault:
  - apply:
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 1
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              containers: [{name: web, image: "registry.k8s.io/pause:3.10.1"}]
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=web}
      all: size(objects) > 0
      within: pod-ready

expect:
  - name: an unchanged Deployment has one ReplicaSet
    always:
      of: {apiVersion: apps/v1, kind: ReplicaSet, selector: app=web}
      all: size(objects) <= 1
      for: 2s

keep:
  - name: the pods still get the change
    eventually:
      of: {apiVersion: v1, kind: Pod, selector: app=web}
      each: "!object.spec.enableServiceLinks"
      within: reconcile
