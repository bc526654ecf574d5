apiVersion: relapse/v1
kind: Scenario
name: workload-node-drained
summary: A node is drained, and takes every pod of a workload with it.
labels: [workload]
subject: nodes
needs: [azure, nodes]
params:
  manifests: ../workload/sound.yaml
  chart: ""
  values: ""
  only: "*"
  nodes: 3
  startup: 2s
  within: cloud-operation
  image: registry.k8s.io/pause:3.10.1
control:
  params: {manifests: ../workload/fragile.yaml, chart: "", values: "", only: "*"}

setup:
  - createPool: {name: trial, count: "${{ nodes }}", zones: ["1", "2", "3"], taints: ["relapse/trial=true:NoSchedule"]}
  - include: {file: ../workload/install.yaml}
  - aimAtWorkload: {at: node}

fault:
  - id: drain
    mayFail: EvictionRefused
    drainNodes:
      of: {apiVersion: v1, kind: Node, selector: "relapse/target=${{ namespace }}"}
      force: true
      uncordon: true
      within: "${{ within }}"

expect:
  - include:
      file: ../workload/serves.yaml
      params: {advice: "add a PodDisruptionBudget with maxUnavailable: 1"}

keep:
  - name: the drain finishes
    eventually:
      of: {step: drain}
      each: "!object.failed"
      within: 0s
      describe: >-
        'a PodDisruptionBudget blocks it (allow one disruption: set maxUnavailable: 1, or run more replicas than minAvailable): ' + object.message
  - include: {file: ../workload/recovers.yaml}
