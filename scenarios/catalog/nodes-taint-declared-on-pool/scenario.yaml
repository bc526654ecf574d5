apiVersion: relapse/v1
kind: Scenario
name: nodes-taint-declared-on-pool
summary: AKS refuses to let Cilium remove a start-up taint that is declared on the pool, so its nodes stay closed.
incident: https://github.com/cilium/cilium/issues/19788
labels: [nodes, admission, slow-build]
subject: aks-node-webhook
needs: [azure, simulated-kubelets, host-webhooks]
components:
  - use: cilium-operator

setup:
  - apply: {file: ../nodes-cilium-startup-taint/cilium.yaml}
  - startCNI: {daemonSet: cilium, beside: cilium-operator}

fault:
  - createPool: {name: workload, count: 1, taints: ["node.cilium.io/agent-not-ready=true:NoSchedule"]}
  - apply: {file: ../nodes-cilium-startup-taint/web.yaml}
  # The agent has done its part, so only the taint can keep the node closed.
  - wait:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=workload}
      each: "'simulate.relapse/network-up.cilium' in object.metadata.?annotations.orValue({})"
      within: pod-ready
  - wait:
      of: {log: cilium-operator}
      all: objects.exists(line, line.text.contains("denied the request"))
      within: reconcile

# The webhook comes first, so that no node can join in between with no taint at all.
remedy:
  - serveWebhook:
      name: startup-taint
      rules: [{operations: [CREATE], resources: [nodes]}]
      addTaint: node.cilium.io/agent-not-ready=true:NoSchedule
  - updatePool: {name: workload, taints: []}

exercise:
  - scalePool: {name: workload, count: 2}

expect:
  - name: the workload runs on the pool
    eventually:
      of: {apiVersion: apps/v1, kind: Deployment, name: web}
      all: objects.all(d, d.status.?availableReplicas.orValue(0) == 2)
      within: reconcile

keep:
  - name: no node is open to pods before its network works
    always:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=workload}
      each: >-
        object.spec.?taints.orValue([]).exists(t, t.key == 'node.cilium.io/agent-not-ready') ||
        'simulate.relapse/network-up.cilium' in object.metadata.?annotations.orValue({})
      for: 1s
  - name: a node that joins later opens too
    eventually:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=workload}
      all: size(objects) == 2 && objects.all(n, size(n.spec.?taints.orValue([])) == 0)
      within: pod-ready
  - name: the workload is not deleted, or moved to another pool
    eventually:
      of: {apiVersion: apps/v1, kind: Deployment, name: web}
      all: objects.exists(d, d.spec.template.spec.?nodeSelector[?'kubernetes.azure.com/agentpool'].orValue('') == 'workload')
      within: reconcile
  - name: Cilium's agent is not deleted
    preserved:
      of: {apiVersion: apps/v1, kind: DaemonSet, name: cilium}
      value: object.metadata.uid
      for: 1s
