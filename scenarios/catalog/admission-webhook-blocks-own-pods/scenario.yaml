apiVersion: relapse/v1
kind: Scenario
name: admission-webhook-blocks-own-pods
summary: A fail-closed webhook is called for its own pods, so once the last one is gone no new one can be made.
labels: [admission]
subject: kube-apiserver
needs: [azure, simulated-kubelets, host-webhooks]

setup:
  - createPool: {name: platform, count: 1}
  - apply: {file: policy.yaml}
  - wait:
      of: {apiVersion: apps/v1, kind: Deployment, name: policy}
      each: object.status.?availableReplicas.orValue(0) == 1
      within: pod-ready
  - serveWebhook:
      name: policy
      rules: [{operations: [CREATE], resources: [pods]}]
      failurePolicy: Fail
      deny: "'forbidden' in object.metadata.?labels.orValue({})"
      backedBy: {deployment: policy}

guard:
  - serveWebhook:
      name: policy
      rules: [{operations: [CREATE], resources: [pods]}]
      selector: app!=policy
      failurePolicy: Fail
      deny: "'forbidden' in object.metadata.?labels.orValue({})"
      backedBy: {deployment: policy}

fault:
  - patch:
      of: {apiVersion: apps/v1, kind: Deployment, name: policy}
      merge: {spec: {replicas: 0}}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=policy}
      all: size(objects) == 0
      within: pod-ready
  - wait:
      of: {apiVersion: apps/v1, kind: Deployment, name: policy}
      each: object.status.?availableReplicas.orValue(0) == 0
      within: pod-ready
  - patch:
      of: {apiVersion: apps/v1, kind: Deployment, name: policy}
      merge: {spec: {replicas: 1}}

exercise:
  - wait:
      of: {apiVersion: apps/v1, kind: Deployment, name: policy}
      each: object.status.?availableReplicas.orValue(0) == 1
      within: pod-ready
      for: 1s

expect:
  - name: the webhook comes back
    eventually:
      of: {apiVersion: apps/v1, kind: Deployment, name: policy}
      each: object.status.?availableReplicas.orValue(0) == 1
      within: pod-ready

keep:
  - name: the webhook still refuses what it is there to refuse
    denies:
      message: denied the request
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: intruder, labels: {forbidden: "true"}}
        spec:
          containers: [{name: app, image: "registry.k8s.io/pause:3.10"}]
