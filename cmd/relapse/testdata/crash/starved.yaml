apiVersion: relapse/v1
kind: Scenario
name: starved
summary: A check has broken by the time that Azure refuses a new pool.
needs: [azure, nodes]
fault:
  - patch:
      of: &settings {apiVersion: v1, kind: ConfigMap, name: settings, namespace: default}
      merge: {data: {tier: silver}}
  - createPool: {name: drill, count: 1}
expect:
  - name: the tier stays
    always:
      of: *settings
      each: object.data.tier == 'gold'
      for: 0s
