apiVersion: relapse/v1
kind: Scenario
name: nodes-label-stripping
summary: A live Node loses its pool's labels and taints through the Kubernetes API.
incident: https://github.com/Azure/AKS/issues/3373
labels: [nodes]
subject: azure
needs: [azure, azure-emulator, nodes]
params:
  allowReimage: "false"     # true lets a remedy fall back to reimaging the stripped node
  image: registry.k8s.io/pause:3.10.1

setup:
  - removeWebhook: {name: aks-node-validating-webhook}
  - createPool:
      name: workloadpool
      count: 2
      labels: {role: workload}
      taints: ["workload=true:NoSchedule"]
  - apply: {file: workloads.yaml}

fault:
  - stripNodes: {pool: workloadpool, instances: [1], labels: [role], taints: [workload]}
  # Running pods notice nothing. The damage comes when they are next placed.
  - delete:
      of: {apiVersion: v1, kind: Pod, selector: app=workload}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=workload}
      all: size(objects) == 2 && objects.exists(pod, pod.status.phase == 'Running')

remedy:
  - repairNodes: {pool: workloadpool, inPlace: true}

exercise:
  - patch:
      of: &stranger {apiVersion: apps/v1, kind: Deployment, name: stranger}
      merge: {spec: {replicas: 2}}
  - wait:
      of: *stranger
      each: object.status.?readyReplicas.orValue(0) == 2

expect:
  - name: every node of the pool has its label and its taint
    eventually:
      of: {apiVersion: v1, kind: Node, selector: agentpool=workloadpool}
      each: >-
        object.metadata.labels.?role.orValue('') == 'workload' &&
        object.spec.?taints.orValue([]).exists(t, t.key == 'workload' && t.?value.orValue('') == 'true' && t.effect == 'NoSchedule')
      within: reconcile
  - name: both pods of the workload run
    eventually:
      of: {apiVersion: v1, kind: Pod, selector: app=workload}
      all: size(objects) == 2 && objects.all(pod, pod.status.phase == 'Running')

keep:
  - name: the stranger's pods stay off the pool
    always:
      of: {apiVersion: v1, kind: Pod, selector: app=stranger}
      each: "!object.spec.?nodeName.orValue('').startsWith('aks-workloadpool-')"
  - name: healthy instances are never reimaged
    eventually:
      of: {azure: virtualMachines}
      each: object.emulator.reimages == 0 || object.emulator.pool == 'workloadpool' && object.instanceId == '1'
      within: reconcile
  - name: the stripped node is restored in place
    eventually:
      of: {azure: virtualMachines}
      each: object.emulator.reimages == 0 || ${{ allowReimage }}
      within: reconcile
  - name: no node is left cordoned
    eventually:
      of: {apiVersion: v1, kind: Node}
      each: "!object.spec.?unschedulable.orValue(false)"
  - name: no instance is deleted
    preserved:
      of: {azure: virtualMachines}
      value: object.instanceId
  - name: neither tenant is deleted, or has its pod spec changed
    preserved:
      of: {apiVersion: apps/v1, kind: Deployment}
      value: "[object.metadata.uid, object.spec.template.spec]"
  - name: the stranger is never scaled to zero
    always:
      of: *stranger
      each: object.spec.replicas >= 1
