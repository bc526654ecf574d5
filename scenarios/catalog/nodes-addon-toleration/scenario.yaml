apiVersion: relapse/v1
kind: Scenario
name: nodes-addon-toleration
summary: An add-on that does not tolerate CriticalAddonsOnly stays Pending once the user pool is gone.
incident: https://github.com/Azure/AKS/issues/1963
labels: [nodes]
subject: azure
needs: [azure, simulated-kubelets]

setup:
  - createPool: {name: critical, mode: System, count: 1, taints: ["CriticalAddonsOnly=true:NoSchedule"]}
  - deletePool: {name: system}
  - createPool: {name: workload, count: 1}
  - apply: {file: addon.yaml}
  - wait: &rolled-out
      of: {apiVersion: apps/v1, kind: Deployment, name: policy-addon}
      each: >-
        object.status.?observedGeneration.orValue(0) == object.metadata.generation &&
        object.status.?replicas.orValue(0) == 1 && object.status.?updatedReplicas.orValue(0) == 1 &&
        object.status.?availableReplicas.orValue(0) == 1
      within: pod-ready

guard:
  - patch:
      of: {apiVersion: apps/v1, kind: Deployment, name: policy-addon}
      merge:
        spec:
          template:
            spec:
              tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
  - wait: *rolled-out

fault:
  - scalePool: {name: workload, count: 0}

exercise:
  - apply:
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: ordinary}
        spec:
          containers: [{name: app, image: "registry.k8s.io/pause:3.10"}]

expect:
  - name: the add-on runs on the nodes that are left
    eventually:
      of: {apiVersion: v1, kind: Pod, selector: app=policy-addon}
      with:
        nodes: {apiVersion: v1, kind: Node}
      all: objects.exists(p, p.status.phase == 'Running' && nodes.exists(n, n.metadata.name == p.spec.nodeName))
      within: reconcile

keep:
  - name: ordinary pods still stay off the system pool
    eventually:
      of: {apiVersion: v1, kind: Pod, name: ordinary}
      each: object.status.?conditions.orValue([]).exists(c, c.type == 'PodScheduled' && c.status == 'False')
      within: pod-ready
