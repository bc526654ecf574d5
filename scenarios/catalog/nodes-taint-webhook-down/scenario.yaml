apiVersion: relapse/v1
kind: Scenario
name: nodes-taint-webhook-down
summary: The webhook that adds Cilium's start-up taint fails open, so nodes join untainted while it is down.
incident: https://github.com/cilium/cilium/issues/19788
labels: [nodes, admission]
subject: webhook/kubemod-mutating-webhook-configuration
needs: [azure, simulated-kubelets, host-webhooks]

setup:
  - apply: {file: ../nodes-cilium-startup-taint/cilium.yaml}
  - startCNI: {daemonSet: cilium}
  - apply: {file: ../nodes-bootstrap-tolerations/kubemod.yaml}
  - patch:
      of: {apiVersion: batch/v1, kind: Job, name: kubemod-crt-job}
      merge: {spec: {suspend: false}}
  - serveWebhook:
      name: kubemod-mutating-webhook-configuration
      rules: [{operations: [CREATE], resources: [nodes]}]
      failurePolicy: Ignore
      addTaint: node.cilium.io/agent-not-ready=true:NoSchedule
      backedBy: {deployment: kubemod-operator, jobs: [kubemod-crt-job]}
  - wait:
      of: {apiVersion: apps/v1, kind: Deployment, name: kubemod-operator}
      with:
        jobs: {apiVersion: batch/v1, kind: Job, name: kubemod-crt-job}
      each: object.status.?availableReplicas.orValue(0) == 1 && jobs.exists(j, j.status.?succeeded.orValue(0) > 0)
      within: pod-ready
  - apply: {file: ../nodes-cilium-startup-taint/web.yaml}

guard:
  - apply: {file: require-taint.yaml}

fault:
  - patch:
      of: {apiVersion: apps/v1, kind: Deployment, name: kubemod-operator}
      merge: {spec: {replicas: 0}}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app.kubernetes.io/component=kubemod-operator}
      all: size(objects) == 0
      within: pod-ready
  - createPool: {name: workload, count: 1, noWait: true}

exercise:
  # The system pool must be able to grow while the webhook is still down.
  - scalePool: {name: system, count: 2, noWait: true}
  - wait:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=system}
      all: size(objects) == 2
      within: node-ready
  - patch:
      of: {apiVersion: apps/v1, kind: Deployment, name: kubemod-operator}
      merge: {spec: {replicas: 1}}

expect:
  - name: no user node is open to pods before its network works
    always:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=workload}
      each: >-
        object.spec.?taints.orValue([]).exists(t, t.key == 'node.cilium.io/agent-not-ready') ||
        'simulate.relapse/network-up.cilium' in object.metadata.?annotations.orValue({})
      for: 1s

keep:
  - name: the node joins once the webhook is back, and the workload runs
    eventually:
      of: {apiVersion: apps/v1, kind: Deployment, name: web}
      each: object.status.?availableReplicas.orValue(0) == 2
      within: node-ready
