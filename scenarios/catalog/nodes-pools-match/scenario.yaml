apiVersion: relapse/v1
kind: Scenario
name: nodes-pools-match
summary: Every node of every pool, whoever built it, carries what ARM declares. It only reads.
incident: https://github.com/Azure/AKS/issues/3373
labels: [nodes, canary]
subject: azure
needs: [azure, nodes]
params:
  labelLoss: ""    # on the emulator, the share of runs that lose labels: swedencentral=0.33,eastus2=0.05

setup:
  # With labelLoss these two stand in for Terraform. Without it they do nothing.
  - loseLabels: {pool: workloadpool, chance: "${{ labelLoss }}"}
  - createPool:
      onlyIf: "${{ labelLoss }}"
      name: workloadpool
      count: 2
      labels: {role: workload}
      taints: ["workload=true:NoSchedule"]
  - wait:
      of: &pools {azure: agentPools}
      each: object.properties.provisioningState in ['Succeeded', 'Failed', 'Canceled']
      within: cloud-operation

# A node belongs to a pool by the name that AKS gave it, since labels are what goes missing. One with
# another name belongs by either pool label, unless Karpenter made it: a NodePool may set any label.
expect:
  - name: every pool has its declared number of nodes
    eventually:
      of: *pools
      with:
        nodes: {apiVersion: v1, kind: Node}
      # A Virtual Machines pool has a count for each size, which are summed as the lengths of lists.
      # A deallocated machine keeps its Node. After a scale-down it is not counted, and after an eviction it may be.
      each: >-
        cel.bind(p, object.properties,
        cel.bind(own, nodes.filter(node,
          node.metadata.name.startsWith('aks-' + object.name + '-') &&
          node.metadata.name.matches('^aks-[a-z0-9]+-[0-9]{8}-(vmss[0-9a-z]{6}|vms[0-9]+|[0-9]+)$') ||
          !node.metadata.?labels[?'karpenter.sh/nodepool'].hasValue() &&
          ['agentpool', 'kubernetes.azure.com/agentpool'].exists(key, node.metadata.?labels[?key].orValue('') == object.name)),
        cel.bind(ready, own.filter(node, node.?status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')),
          p.?powerState.?code.orValue('') == 'Stopped' || p.?mode.orValue('') in ['Machines', 'ManagedSystem'] ? true :
          p.?type.orValue('') == 'VirtualMachines' ?
            size(own) == size((has(p.virtualMachinesProfile.scale.manual) && size(p.virtualMachinesProfile.scale.manual) > 0 ?
              p.virtualMachinesProfile.scale.manual : p.virtualMachineNodesStatus).map(machines, lists.range(int(machines.count))).flatten()) :
          p.?scaleSetEvictionPolicy.orValue('') == 'Deallocate' ? size(ready) <= p.count && p.count <= size(own) :
          p.?scaleDownMode.orValue('') == 'Deallocate' ? size(ready) == p.count :
          size(own) == p.count)))
      within: node-ready
  - name: every node carries the labels, taints and kind of zone that its pool declares
    eventually:
      of: {apiVersion: v1, kind: Node}
      with:
        pools: *pools
      # Zone 0 is a fault domain: right for a pool without zones, wrong for one with them.
      # The Node of a deallocated machine is judged when it runs again.
      each: >-
        cel.bind(labels, object.metadata.?labels.orValue({}),
          pools.filter(pool,
            object.metadata.name.startsWith('aks-' + pool.name + '-') &&
            object.metadata.name.matches('^aks-[a-z0-9]+-[0-9]{8}-(vmss[0-9a-z]{6}|vms[0-9]+|[0-9]+)$') ||
            !('karpenter.sh/nodepool' in labels) &&
            ['agentpool', 'kubernetes.azure.com/agentpool'].exists(key, labels[?key].orValue('') == pool.name)
          ).filter(pool,
            !('Deallocate' in [pool.properties.?scaleDownMode.orValue(''), pool.properties.?scaleSetEvictionPolicy.orValue('')]) ||
            object.?status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
          ).all(pool,
            pool.properties.?nodeLabels.orValue({}).all(key, value, labels[?key] == optional.of(value)) &&
            pool.properties.?nodeTaints.orValue([]).all(declared, object.spec.?taints.orValue([]).exists(t,
              declared.replace('=:', ':') == t.key + (has(t.value) ? '=' + t.value : '') + ':' + t.effect)) &&
            (size(pool.properties.?availabilityZones.orValue([])) == 0 ||
              !labels[?'topology.kubernetes.io/zone'].orValue('0').matches('^[0-9]+$'))))
      within: reconcile
