apiVersion: relapse/v1
kind: Scenario
name: healthy
summary: A managed cluster with one pool, and nothing wrong.
needs: [azure, nodes]
expect:
  - name: every node is Ready
    eventually:
      of: {apiVersion: v1, kind: Node}
      each: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      within: node-ready
