apiVersion: relapse/v1
kind: Scenario
name: admission-webhook-blocks-nodes
summary: A fail-closed webhook is called for every new node, so once its own node is gone no other can join to run it.
labels: [admission]
subject: kube-apiserver
needs: [azure, simulated-kubelets, host-webhooks]

setup:
  - createPool: {name: platform, count: 1}
  - apply: {file: ../admission-webhook-blocks-own-pods/policy.yaml}
  - wait:
      of: {apiVersion: apps/v1, kind: Deployment, name: policy}
      each: object.status.?availableReplicas.orValue(0) == 1
      within: pod-ready
  - serveWebhook:
      name: policy
      rules: [{operations: [CREATE], resources: [nodes]}]
      failurePolicy: Fail
      deny: "'forbidden' in object.metadata.?labels.orValue({})"
      backedBy: {deployment: policy}

guard:
  - serveWebhook:
      name: policy
      rules: [{operations: [CREATE], resources: [nodes]}]
      selector: kubernetes.azure.com/agentpool!=platform
      failurePolicy: Fail
      deny: "'forbidden' in object.metadata.?labels.orValue({})"
      backedBy: {deployment: policy}

fault:
  - scalePool: {name: platform, count: 0}
  - wait:
      of: {apiVersion: apps/v1, kind: Deployment, name: policy}
      each: object.status.?availableReplicas.orValue(0) == 0
      within: pod-ready
  - scalePool: {name: platform, count: 1, noWait: true}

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
        kind: Node
        metadata: {name: intruder, labels: {forbidden: "true"}}
