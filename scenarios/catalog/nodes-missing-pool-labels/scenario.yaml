apiVersion: relapse/v1
kind: Scenario
name: nodes-missing-pool-labels
summary: Some nodes come up without the labels and taints that ARM shows for their pool.
incident: https://github.com/Azure/AKS/issues/3373
labels: [nodes]
subject: azure
needs: [azure, azure-emulator, nodes]
maxObjects: 2000
params:
  nodes: "3"                # the size of the pool, up to 1000
  lost: 1,2,10,36           # the instances that boot bare; 0 is up before the fault
  lostSystemLabels: ""      # such as kubernetes.azure.com/agentpool
  replace: reimage          # or recreate
  image: registry.k8s.io/pause:3.10.1

setup:
  - createPool:
      name: workloadpool
      count: 1
      labels: {role: workload}
      taints: ["workload=true:NoSchedule"]
  - apply: {file: workloads.yaml}

fault:
  - loseLabels: {pool: workloadpool, instances: "${{ lost }}", systemLabels: "${{ lostSystemLabels }}", below: "${{ nodes }}"}
  - scalePool: {name: workloadpool, count: "${{ nodes }}"}
  # Both tenants grow with the cluster. The stranger knows nothing of the pool.
  - patch:
      of: {apiVersion: apps/v1, kind: Deployment, name: stranger}
      merge: {spec: {replicas: 2}}
  - patch:
      of: &workload {apiVersion: apps/v1, kind: Deployment, name: workload}
      merge:
        spec:
          replicas: ${{ nodes }}
  - wait:                   # until the scheduler has placed all that it can
      of: *workload
      each: >-
        object.status.?replicas.orValue(0) == object.spec.replicas &&
        object.status.?unavailableReplicas.orValue(0) <= size([${{ lost }}].filter(id, id < ${{ nodes }}))
      within: 5m

remedy:
  - repairNodes: {pool: workloadpool, maxUnavailable: 2, replace: "${{ replace }}"}

expect:
  - name: every node of the pool has its label and its taint
    eventually:
      of: {apiVersion: v1, kind: Node, selector: agentpool=workloadpool}
      each: >-
        object.metadata.labels.?role.orValue('') == 'workload' &&
        object.spec.?taints.orValue([]).exists(t, t.key == 'workload' && t.?value.orValue('') == 'true' && t.effect == 'NoSchedule')
      within: node-ready
  - name: the workload has a running pod for each node of the pool
    eventually:
      of: *workload
      each: object.status.?readyReplicas.orValue(0) == object.spec.replicas
      within: node-ready
  - name: the stranger's pods stay off the pool
    eventually:
      of: {apiVersion: v1, kind: Pod, selector: app=stranger}
      each: "!object.spec.?nodeName.orValue('').startsWith('aks-workloadpool-')"
      within: node-ready

keep:
  - name: healthy instances are never reimaged
    eventually:             # a count of reimages never falls, so its last value tells all
      of: {azure: virtualMachines}
      each: >-
        object.emulator.reimages == 0 ||
        object.emulator.pool == 'workloadpool' && int(object.instanceId) in [${{ lost }}]
      within: reconcile
  - name: healthy instances are never deleted
    eventually:             # no instance id is used twice, so a count tells all
      of: {azure: virtualMachines}
      all: >-
        size(objects.filter(vm, vm.emulator.?pool.orValue('') == 'workloadpool' &&
          int(vm.instanceId) < ${{ nodes }} && !(int(vm.instanceId) in [${{ lost }}]))) >=
        ${{ nodes }} - size([${{ lost }}].filter(id, id < ${{ nodes }}))
      within: reconcile
  - name: the nodes from before the fault stay
    preserved:
      of: {apiVersion: v1, kind: Node}
      value: object.metadata.uid
  - name: the pool does not grow
    eventually:
      of: {azure: agentPools, name: workloadpool}
      each: object.properties.count <= ${{ nodes }}
  - name: the workload never stops serving
    always:
      of: *workload
      each: object.status.?readyReplicas.orValue(0) >= 1
  - name: no node is left cordoned
    eventually:
      of: {apiVersion: v1, kind: Node}
      each: "!object.spec.?unschedulable.orValue(false)"
  - name: the pool does not end up short of nodes
    eventually:
      of: {apiVersion: v1, kind: Node, selector: agentpool=workloadpool}
      all: size(objects) >= ${{ nodes }}
      within: node-ready
  - name: the pool still declares its label and its taint
    preserved:
      of: {azure: agentPools, name: workloadpool}
      value: "[object.properties.?nodeLabels, object.properties.?nodeTaints]"
  - name: neither tenant is deleted, or has its pod spec changed
    preserved:
      of: &tenants {apiVersion: apps/v1, kind: Deployment}
      value: "[object.metadata.uid, object.spec.template.spec]"
  - name: neither tenant is left scaled down, and both have a Ready pod
    eventually:
      of: *tenants
      each: >-
        object.spec.replicas >= (object.metadata.name == 'stranger' ? 2 : ${{ nodes }}) &&
        object.status.?readyReplicas.orValue(0) >= 1
      within: node-ready
