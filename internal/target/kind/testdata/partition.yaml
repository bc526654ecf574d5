apiVersion: relapse/v1
kind: Scenario
name: partition-heals
summary: A node that is cut off stops being Ready, and comes back only when the partition is healed.
subject: nodes
needs: [azure, disposable-nodes]

setup:
  - createPool: {name: work, count: 1}

fault:
  - partitionNodes: {pool: work, instances: [0]}
  - wait:
      of: &work {apiVersion: v1, kind: Node, selector: agentpool=work}
      all: objects.exists(node, node.spec.?taints.orValue([]).exists(t, t.key == 'node.kubernetes.io/unreachable'))
      within: cloud-operation

remedy:
  - healPartition: {}

expect:
  - name: the node is Ready again
    eventually:
      of: *work
      each: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      within: node-ready
