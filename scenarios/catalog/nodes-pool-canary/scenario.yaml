apiVersion: relapse/v1
kind: Scenario
name: nodes-pool-canary
summary: A new pool, scaled up, has nodes that all carry what ARM declares.
incident: https://github.com/Azure/AKS/issues/3373
labels: [nodes, canary]
subject: azure
needs: [azure, nodes]
params:
  pool: canary
  vmSize: ""       # by default the system pool's
  labelLoss: ""    # on the emulator, the share of runs that lose labels: swedencentral=0.33,eastus2=0.05

setup:
  - loseLabels: {pool: "${{ pool }}", chance: "${{ labelLoss }}"}
  - createPool:
      name: "${{ pool }}"
      count: 1
      vmSize: "${{ vmSize }}"
      labels: {role: workload}
      taints: ["workload=true:NoSchedule"]
  - scalePool: {name: "${{ pool }}", count: 2}

# Labels and taints come with registration, so there is nothing to wait for.
expect:
  - name: every node carries the labels of its pool
    always:
      of: &nodes {apiVersion: v1, kind: Node, selector: "agentpool=${{ pool }}"}
      with: &pool
        pools: {azure: agentPools, name: "${{ pool }}"}
      each: >-
        pools[0].properties.nodeLabels.all(key, value, object.metadata.labels[?key] == optional.of(value))
      for: 0s
  - name: every node carries the taints of its pool
    always:
      of: *nodes
      with: *pool
      each: >-
        pools[0].properties.nodeTaints.all(declared,
          object.spec.?taints.orValue([]).exists(t, declared == t.key + '=' + t.?value.orValue('') + ':' + t.effect))
      for: 0s
  - name: ARM declares what it was asked to, and both nodes are there to be judged
    always:
      of: *nodes
      with: *pool
      all: >-
        size(objects) == 2 && pools.exists(pool,
          pool.properties.?nodeLabels.?role.orValue('') == 'workload' &&
          'workload=true:NoSchedule' in pool.properties.?nodeTaints.orValue([]))
      for: 0s
