apiVersion: relapse/v1
kind: Scenario
name: nodes-cilium-startup-taint
summary: Pods land on a new node before Cilium's agent is ready, and stay outside its network.
incident: https://github.com/cilium/cilium/issues/19788
labels: [nodes, admission, slow-build]
subject: cni
needs: [azure, simulated-kubelets, host-webhooks]
components:
  - use: cilium-operator

setup:
  - apply: {file: cilium.yaml}
  - startCNI: {daemonSet: cilium, beside: cilium-operator}
  - wait:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool}
      each: "'simulate.relapse/network-up.cilium' in object.metadata.?annotations.orValue({})"
      within: pod-ready
  # From here on, a new node's agent starts only when the exercise lets it.
  - patch:
      of: {apiVersion: apps/v1, kind: DaemonSet, name: cilium}
      merge: {spec: {template: {metadata: {annotations: {simulate.relapse/start-delay: 24h}}}}}
  - wait:
      of: {apiVersion: apps/v1, kind: DaemonSet, name: cilium}
      each: object.status.observedGeneration == object.metadata.generation
      within: reconcile

guard:
  # CREATE only: on UPDATE it would undo the operator's own removal.
  - serveWebhook:
      name: startup-taint
      rules: [{operations: [CREATE], resources: [nodes]}]
      addTaint: node.cilium.io/agent-not-ready=true:NoSchedule

fault:
  - createPool: {name: workload, count: 1}
  # Once this pod is placed, the scheduler knows that the node is Ready, and
  # only the start-up taint can keep the workload off it.
  - apply:
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: node-monitor}
        spec:
          hostNetwork: true
          nodeSelector: {kubernetes.azure.com/agentpool: workload}
          tolerations: [{key: node.cilium.io/agent-not-ready, operator: Exists}]
          containers: [{name: monitor, image: "registry.k8s.io/pause:3.10"}]
  - wait:
      of: {apiVersion: v1, kind: Pod, name: node-monitor}
      each: has(object.spec.nodeName)
      within: pod-ready
  - apply: {file: web.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=web}
      each: object.status.?conditions.orValue([]).exists(c, c.type == 'PodScheduled')
      within: pod-ready

exercise:
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: k8s-app=cilium}
      all: size(objects) == 2
      within: pod-ready
  - patch:
      of: {apiVersion: v1, kind: Pod, selector: k8s-app=cilium}
      merge: {metadata: {annotations: {simulate.relapse/start-delay: null}}}
  - wait:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool}
      each: object.status.conditions.exists(c, c.type == 'NetworkUnavailable' && c.status == 'False')
      within: pod-ready
  # A later update must not bring the taint back.
  - patch:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=workload}
      merge: {metadata: {labels: {team: web}}}

expect:
  - name: no ordinary pod lands on a node before its network works
    always:
      of: {apiVersion: v1, kind: Pod, selector: app=web}
      with:
        nodes: {apiVersion: v1, kind: Node}
      each: >-
        !has(object.spec.nodeName) || nodes.exists(n, n.metadata.name == object.spec.nodeName &&
          'simulate.relapse/network-up.cilium' in n.metadata.?annotations.orValue({}))
      for: 1s

keep:
  - name: the node becomes usable
    eventually:
      of: {apiVersion: apps/v1, kind: Deployment, name: web}
      each: object.status.?availableReplicas.orValue(0) == 2
      within: pod-ready
  - name: once removed, the taint stays off
    always:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool}
      each: >-
        !object.status.?conditions.orValue([]).exists(c, c.type == 'NetworkUnavailable' && c.status == 'False') ||
        !object.spec.?taints.orValue([]).exists(t, t.key == 'node.cilium.io/agent-not-ready')
      for: 1s
