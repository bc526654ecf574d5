apiVersion: relapse/v1
kind: Scenario
name: nodes-startup-taint-returns
summary: A provisioner writes back its stale copy of a Node, and with it the start-up taint that an agent had removed.
incident: https://github.com/kubernetes-sigs/karpenter/issues/1772
labels: [nodes, controllers]
subject: writer/provisioner
needs: [azure, simulated-kubelets]

setup:
  - createPool: {name: workload, count: 1}
  - wait:
      of: &node {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=workload}
      each: size(object.spec.?taints.orValue([])) == 0
      within: node-ready
  - patch:
      of: *node
      merge: {spec: {taints: [{key: example.com/agent-not-ready, effect: NoSchedule}]}}

guard:
  - apply: {file: taint-stays-off.yaml}

fault:
  # The provisioner reads the Node now. Its write is held until the agent has acted.
  - startWriter:
      name: provisioner
      of: *node
      stale: true
      merge: {metadata: {labels: {karpenter.sh/registered: "true"}}}
      unless: object.spec.?taints.orValue([]).exists(t, t.key == 'example.com/agent-not-ready')
  # The agent removes its taint once, at start-up.
  - patch:
      of: *node
      merge: {spec: {taints: null}}
  - wait:
      of: *node
      each: "'karpenter.sh/registered' in object.metadata.labels"
      within: reconcile

exercise:
  - apply: {file: ../nodes-cilium-startup-taint/web.yaml}

expect:
  - name: a start-up taint, once removed, does not return
    always:
      of: *node
      each: >-
        oldObject == null ||
        oldObject.spec.?taints.orValue([]).exists(t, t.key == 'example.com/agent-not-ready') ||
        !object.spec.?taints.orValue([]).exists(t, t.key == 'example.com/agent-not-ready')
      for: 1s

keep:
  - name: the node is usable
    eventually:
      of: {apiVersion: apps/v1, kind: Deployment, name: web}
      each: object.status.?availableReplicas.orValue(0) == 2
      within: pod-ready
  - name: a node may still join with the taint
    admits:
      object:
        apiVersion: v1
        kind: Node
        metadata: {name: newcomer}
        spec: {taints: [{key: example.com/agent-not-ready, effect: NoSchedule}]}
