apiVersion: relapse/v1
kind: Scenario
name: workload-zone-lost
summary: A zone loses power, and every pod of a workload was in it.
labels: [workload]
subject: nodes
needs: [azure, nodes, disposable-nodes]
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
  - aimAtWorkload: {at: zone}

fault:
  - killNode:
      of: &zone {apiVersion: v1, kind: Node, selector: "relapse/target=${{ namespace }}"}
  - wait: # until the zone's pods are evicted
      of: {apiVersion: v1, kind: Pod, namespace: "*", selector: "relapse/workload=${{ namespace }}"}
      with: {lost: *zone}
      all: objects.all(pod, has(pod.metadata.deletionTimestamp) || !lost.exists(node, node.metadata.name == pod.spec.?nodeName.orValue('')))
      within: cloud-operation
    mayFail: Timeout # a pod may tolerate a lost node for good

exercise:
  - reviveNode: {of: *zone}

expect:
  - include:
      file: ../workload/serves.yaml
      params: {advice: "spread them with a topologySpreadConstraint on topology.kubernetes.io/zone"}

keep:
  - include: {file: ../workload/recovers.yaml}
