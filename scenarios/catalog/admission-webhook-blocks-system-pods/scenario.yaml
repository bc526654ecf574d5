apiVersion: relapse/v1
kind: Scenario
name: admission-webhook-blocks-system-pods
summary: A fail-closed webhook exempts its own pods but not the network agent that a new node needs before they can run.
labels: [admission]
subject: kube-apiserver
needs: [azure, simulated-kubelets, host-webhooks]

setup:
  - createPool: {name: platform, count: 1}
  - apply: {file: ../nodes-cilium-startup-taint/cilium.yaml}
  - startCNI: {daemonSet: cilium}
  - serveWebhook:
      name: startup-taint
      rules: [{operations: [CREATE], resources: [nodes]}]
      addTaint: node.cilium.io/agent-not-ready=true:NoSchedule
  - apply: {file: ../admission-webhook-blocks-own-pods/policy.yaml}
  - wait:
      of: {apiVersion: apps/v1, kind: Deployment, name: policy}
      each: object.status.?availableReplicas.orValue(0) == 1
      within: pod-ready
  - serveWebhook:
      name: policy
      rules: [{operations: [CREATE], resources: [pods]}]
      selector: app!=policy
      failurePolicy: Fail
      deny: "'forbidden' in object.metadata.?labels.orValue({})"
      backedBy: {deployment: policy}

guard:
  - serveWebhook:
      name: policy
      rules: [{operations: [CREATE], resources: [pods]}]
      selector: app!=policy,k8s-app!=cilium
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
        kind: Pod
        metadata: {name: intruder, labels: {forbidden: "true"}}
        spec:
          containers: [{name: app, image: "registry.k8s.io/pause:3.10"}]
