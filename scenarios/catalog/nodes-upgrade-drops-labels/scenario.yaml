apiVersion: relapse/v1
kind: Scenario
name: nodes-upgrade-drops-labels
summary: An upgrade replaces every node, and labels that were applied by hand go with them.
incident: https://github.com/Azure/AKS/issues/468
labels: [nodes]
subject: azure
needs: [azure, azure-emulator, nodes]
params:
  image: registry.k8s.io/pause:3.10.1

setup:
  - createPool: {name: workloadpool, count: 2}
  - patch:                  # kubectl label nodes
      of: &nodes {apiVersion: v1, kind: Node, selector: agentpool=workloadpool}
      merge: {metadata: {labels: {role: workload}}}
  - apply: {file: workload.yaml}

guard:
  - updatePool: {name: workloadpool, labels: {role: workload}}

fault:
  - upgradePool: {name: workloadpool}

expect:
  - name: every node of the pool keeps the label
    eventually:
      of: *nodes
      each: object.metadata.labels.?role.orValue('') == 'workload'
      within: reconcile
  - name: the pods that select on the label run
    eventually:
      of: {apiVersion: v1, kind: Pod, selector: app=workload}
      all: size(objects) == 2 && objects.all(pod, pod.status.phase == 'Running')

keep:
  - name: the upgrade still reaches every node of the pool, and no other
    eventually:
      of: {azure: virtualMachines}
      each: (object.emulator.reimages > 0) == (object.emulator.pool == 'workloadpool')
      within: reconcile
  - name: the label stays off the system pool
    always:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/mode=system}
      each: "!has(object.metadata.labels.role)"
  - name: the workload is not deleted or scaled, and still selects on the label
    preserved:
      of: {apiVersion: apps/v1, kind: Deployment, name: workload}
      value: "[object.metadata.uid, object.spec.replicas, object.spec.template.spec]"
  - name: the pool ends with both its nodes
    eventually:
      of: *nodes
      all: size(objects) == 2
      within: node-ready
