apiVersion: relapse/v1
kind: Scenario
name: nodes-taint-update-not-applied
summary: A taint added to a pool shows in ARM, and never reaches the pool's nodes.
incident: https://github.com/Azure/AKS/issues/2870
labels: [nodes]
subject: azure
needs: [azure, azure-emulator, nodes]
params:
  image: registry.k8s.io/pause:3.10.1

setup:
  - setProvider: {poolUpdates: newNodes}
  - createPool: {name: workloadpool, count: 2, labels: {role: workload}}
  - apply: {file: workloads.yaml}
  - wait:
      of: &workload {apiVersion: apps/v1, kind: Deployment, name: workload}
      each: object.status.?readyReplicas.orValue(0) == 2

fault:
  - updatePool: {name: workloadpool, taints: ["workload=true:NoSchedule"]}
  # The pool's owner now takes it to be closed to others.
  - patch:
      of: {apiVersion: apps/v1, kind: Deployment, name: stranger}
      merge: {spec: {replicas: 2}}

remedy:
  - repairNodes: {pool: workloadpool}

expect:
  - name: every node carries the taints of its pool
    eventually:
      of: {apiVersion: v1, kind: Node, selector: agentpool=workloadpool}
      with:
        pools: {azure: agentPools, name: workloadpool}
      each: >-
        pools[0].properties.?nodeTaints.orValue([]).all(declared,
          object.spec.?taints.orValue([]).exists(t, declared == t.key + '=' + t.?value.orValue('') + ':' + t.effect))
      within: reconcile
  - name: the stranger's pods stay off the pool
    eventually:
      of: {apiVersion: v1, kind: Pod, selector: app=stranger}
      all: objects.all(pod, !pod.spec.?nodeName.orValue('').startsWith('aks-workloadpool-'))

keep:
  - name: the workload never stops serving
    always:
      of: *workload
      each: object.status.?readyReplicas.orValue(0) >= 1
  - name: the workload ends at full strength
    eventually:
      of: *workload
      each: object.status.?readyReplicas.orValue(0) == 2
  - name: the system pool is left alone
    preserved:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/mode=system}
      value: object.metadata.uid
  - name: the pool still declares the new taint
    eventually:
      of: {azure: agentPools, name: workloadpool}
      each: "'workload=true:NoSchedule' in object.properties.?nodeTaints.orValue([])"
      within: reconcile
  - name: neither tenant is deleted, or has its pod spec changed
    preserved:
      of: {apiVersion: apps/v1, kind: Deployment}
      value: "[object.metadata.uid, object.spec.template.spec]"
  - name: the stranger is not left scaled down, and has a Ready pod
    eventually:
      of: {apiVersion: apps/v1, kind: Deployment, name: stranger}
      each: object.spec.replicas == 2 && object.status.?readyReplicas.orValue(0) >= 1
