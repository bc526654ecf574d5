apiVersion: relapse/v1
kind: Scenario
name: workload-cluster-restarted
summary: A cluster is stopped and started, and a webhook then blocks the pods that would serve it.
labels: [workload]
subject: azure
needs: [azure, azure-emulator, simulated-kubelets, host-webhooks]
params:
  manifests: ../workload/webhook-sound.yaml
  chart: ""
  values: ""
  only: "*"
  nodes: 3
  startup: 2s
  within: cloud-operation
  image: registry.k8s.io/pause:3.10.1
control:
  params: {manifests: ../workload/webhook-fragile.yaml, chart: "", values: "", only: "*"}

setup:
  - createPool: {name: trial, count: "${{ nodes }}", zones: ["1", "2", "3"], taints: ["relapse/trial=true:NoSchedule"]}
  - include: {file: ../workload/install.yaml}

fault:
  - stopCluster: {}
  - startCluster: {}

expect:
  - include: {file: ../workload/recovers.yaml}
