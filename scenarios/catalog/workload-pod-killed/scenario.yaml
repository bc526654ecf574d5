apiVersion: relapse/v1
kind: Scenario
name: workload-pod-killed
summary: A pod is killed, and it was the only one that its workload had.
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
  - aimAtWorkload: {at: pod}

fault:
  - delete:
      of: {apiVersion: v1, kind: Pod, namespace: "*", selector: "relapse/target=${{ namespace }}"}

expect:
  - include:
      file: ../workload/serves.yaml
      params: {advice: let each become Ready without the others}

keep:
  - include: {file: ../workload/recovers.yaml}
