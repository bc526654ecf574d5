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

# A node belongs to a pool by its name or by either pool label, since labels are what goes missing.
expect:
  - name: every pool has its declared number of nodes
    eventually:
      of: *pools
      with:
        nodes: {apiVersion: v1, kind: Node}
      each: >-
        object.properties.count == size(nodes.filter(node,
          node.metadata.name.startsWith('aks-' + object.name + '-') ||
          ['agentpool', 'kubernetes.azure.com/agentpool'].exists(key, node.metadata.?labels[?key].orValue('') == object.name)))
      within: node-ready
  - name: every node carries the labels, taints and kind of zone that its pool declares
    eventually:
      of: {apiVersion: v1, kind: Node}
      with:
        pools: *pools
      # Zone 0 is a fault domain: right for a pool without zones, wrong for one with them.
      each: >-
        cel.bind(labels, object.metadata.?labels.orValue({}),
          pools.filter(pool,
            object.metadata.name.startsWith('aks-' + pool.name + '-') ||
            ['agentpool', 'kubernetes.azure.com/agentpool'].exists(key, labels[?key].orValue('') == pool.name)
          ).all(pool,
            pool.properties.?nodeLabels.orValue({}).all(key, value, labels[?key] == optional.of(value)) &&
            pool.properties.?nodeTaints.orValue([]).all(declared, object.spec.?taints.orValue([]).exists(t,
              declared.replace('=:', ':') == t.key + (has(t.value) ? '=' + t.value : '') + ':' + t.effect)) &&
            (size(pool.properties.?availabilityZones.orValue([])) == 0 ||
              !labels[?'topology.kubernetes.io/zone'].orValue('0').matches('^[0-9]+$'))))
      within: reconcile
