apiVersion: relapse/v1
kind: Scenario
name: nodes-scale-up-stale-taints
summary: After a pool's taints are updated, a scale-up brings nodes with the taints it was created with.
incident: https://github.com/Azure/azure-cli/issues/23127
labels: [nodes]
subject: azure
needs: [azure, azure-emulator, nodes]
params:
  image: registry.k8s.io/pause:3.10.1

setup:
  - setProvider: {newNodes: creation}
  - createPool: {name: workloadpool, count: 1, labels: {role: workload}, taints: ["team=red:NoSchedule"]}
  - updatePool: {name: workloadpool, taints: ["team=blue:NoSchedule"]}
  - apply: {file: workload.yaml}

fault:
  - scalePool: {name: workloadpool, count: 2}
  - patch:
      of: &workload {apiVersion: apps/v1, kind: Deployment, name: workload}
      merge: {spec: {replicas: 2}}

# A reimage would boot from the same stale definition, so the Node is edited.
remedy:
  - repairNodes: {pool: workloadpool, inPlace: true}

expect:
  - name: old and new nodes alike have the pool's present taint
    eventually:
      of: {apiVersion: v1, kind: Node, selector: agentpool=workloadpool}
      each: object.spec.?taints.orValue([]).filter(t, t.key == 'team').map(t, t.value) == ['blue']
      within: reconcile
  - name: the workload can use every node of the pool
    eventually:
      of: *workload
      each: object.status.?readyReplicas.orValue(0) == object.spec.replicas

keep:
  - name: the pod that was running is left alone
    preserved:
      of: {apiVersion: v1, kind: Pod, selector: app=workload}
      value: object.metadata.uid
  - name: no instance is reimaged
    eventually:
      of: {azure: virtualMachines}
      each: object.emulator.reimages == 0
      within: reconcile
  - name: the pool keeps both its nodes
    eventually:
      of: {apiVersion: v1, kind: Node, selector: agentpool=workloadpool}
      all: size(objects) == 2
      within: node-ready
  - name: the workload is not left scaled down
    eventually:
      of: *workload
      each: object.spec.replicas == 2
      within: reconcile
