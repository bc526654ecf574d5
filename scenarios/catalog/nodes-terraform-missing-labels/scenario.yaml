apiVersion: relapse/v1
kind: Scenario
name: nodes-terraform-missing-labels
summary: Terraform creates a pool with a label and a taint, and reports success, while some of its nodes have neither.
incident: https://github.com/Azure/AKS/issues/3373
labels: [nodes, terraform]
subject: azure
needs: [azure, azure-emulator, nodes]
params:
  module: pool # or your own, if it makes a pool named workloadpool from these vars

fault:
  - loseLabels: {pool: workloadpool, instances: "1"}
  - terraform: &apply
      module: ${{ module }}
      vars: {nodes: 2, labels: {role: workload}, taints: ["workload=true:NoSchedule"]}

remedy:
  - repairNodes: {pool: workloadpool}

exercise:
  # The next night's apply finds nothing to change, with the damage or without it.
  - terraform: *apply

expect:
  - name: every node of the pool has its label and its taint
    eventually:
      of: {apiVersion: v1, kind: Node, selector: agentpool=workloadpool}
      each: >-
        object.metadata.labels.?role.orValue('') == 'workload' &&
        object.spec.?taints.orValue([]).exists(t, t.key == 'workload' && t.?value.orValue('') == 'true' && t.effect == 'NoSchedule')
      mayBeEmpty: true # the pool is made by the fault
      within: reconcile

keep:
  - name: the pool is as Terraform declares it
    eventually:
      of: {azure: agentPools, name: workloadpool}
      with:
        nodes: {apiVersion: v1, kind: Node, selector: agentpool=workloadpool}
      all: >-
        size(nodes) == 2 && objects.exists(p, p.properties.count == 2 &&
          p.properties.nodeLabels == {'role': 'workload'} && p.properties.nodeTaints == ['workload=true:NoSchedule'])
      within: node-ready
  - name: the healthy instance is never reimaged
    eventually:
      of: {azure: virtualMachines}
      each: object.emulator.reimages == 0 || object.emulator.pool == 'workloadpool' && object.instanceId == '1'
      within: reconcile
