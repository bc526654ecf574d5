apiVersion: relapse/v1
kind: Scenario
name: capi-missing-webhook
summary: With the defaulting webhook gone, a MachineDeployment with an empty selector makes MachineSets without end.
incident: https://github.com/kubernetes-sigs/cluster-api/issues/12156
labels: [capi, admission]
subject: cluster-api
needs: [cluster-api]
params:
  capiVersion: v1.8.4
  window: reconcile
control:
  params:
    capiVersion: v1.8.4 # it has the bug, whatever the guarded arm runs
    window: 1m # it ends at the damage, however busy the machine

setup:
  - apply: {file: ../capi-set-name-selector/cluster.yaml}
  # The controller is at work before any window opens.
  - wait:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, name: demo}
      each: has(object.status)
      within: 1m

guard:
  - apply: {file: policy.yaml}

fault:
  - removeWebhook: {name: capi-mutating-webhook-configuration}
  - apply: {file: empty-selector.yaml}

exercise:
  - apply: {file: sound.yaml}

expect:
  - name: at most one MachineSet
    always:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, selector: pool=workers}
      all: size(objects) <= 1
      for: ${{ window }}

keep:
  - name: a MachineDeployment with a sound selector is admitted, and gets its MachineSet
    eventually:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, selector: pool=sound}
      all: size(objects) == 1
      within: 30s
