apiVersion: relapse/v1
kind: Scenario
name: workload-pool-upgraded
summary: A pool is upgraded, and a workload's pods are evicted before any new one is Ready.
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
  - createPool: {name: trial, count: "${{ nodes }}", zones: ["1", "2", "3"], taints: ["relapse/trial=true:NoSchedule"]}
  - include: {file: ../workload/install.yaml}

fault:
  - id: upgrade
    mayFail: PodDrainFailure
    upgradePool: {name: trial}

expect:
  - include:
      file: ../workload/serves.yaml
      params: {advice: "add a PodDisruptionBudget with maxUnavailable: 1"}

keep:
  - name: the upgrade finishes
    eventually:
      of: {step: upgrade}
      each: "!object.failed"
      within: 0s
      describe: >-
        'a PodDisruptionBudget blocks it (allow one disruption: set maxUnavailable: 1, or run more replicas than minAvailable): ' + object.message
  - include: {file: ../workload/recovers.yaml}
