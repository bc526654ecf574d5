apiVersion: relapse/v1
kind: Scenario
name: workload-spot-evicted
summary: A spot node is evicted with no drain, and takes every pod of a workload with it.
labels: [workload]
subject: azure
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
  - createPool: {name: trial, count: "${{ nodes }}", zones: ["1", "2", "3"], taints: ["relapse/trial=true:NoSchedule"], spot: true}
  - include: {file: ../workload/install.yaml}
  - aimAtWorkload: {at: node}

fault:
  - evictSpot:
      of: {apiVersion: v1, kind: Node, selector: "relapse/target=${{ namespace }}"}

exercise:
  - scalePool: {name: trial, count: "${{ nodes }}"}

expect:
  - include:
      file: ../workload/serves.yaml
      params: {advice: "spread them with a topologySpreadConstraint on kubernetes.io/hostname; no budget stops a spot eviction"}

keep:
  - include: {file: ../workload/recovers.yaml}
