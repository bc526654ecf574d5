apiVersion: relapse/v1
kind: Scenario
name: capi-empty-selector-fixed
summary: A Cluster API release must not make MachineSets without end for an empty selector, as v1.8.4 does.
incident: https://github.com/kubernetes-sigs/cluster-api/issues/12156
labels: [capi, version]
subject: cluster-api
needs: [cluster-api]
params:
  capiVersion: v1.13.6 # the candidate; or --set capiSource=DIR
control:
  params: {capiVersion: v1.8.4}

setup:
  - apply: {file: ../capi-set-name-selector/cluster.yaml}
  # The controller is at work before any window opens.
  - wait:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, name: demo}
      each: has(object.status)
      within: 1m

fault:
  - removeWebhook: {name: capi-mutating-webhook-configuration}
  - apply: {file: ../capi-missing-webhook/empty-selector.yaml}

exercise:
  - apply: {file: ../capi-missing-webhook/sound.yaml}

expect:
  - name: at most one MachineSet
    always:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, selector: pool=workers}
      all: size(objects) <= 1
      for: reconcile

keep:
  - name: a MachineDeployment with a sound selector is admitted, and gets its MachineSet
    eventually:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, selector: pool=sound}
      all: size(objects) == 1
      within: 30s
  - name: nothing filled the selector in, so the controller did meet an empty one
    always:
      of: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, name: workers}
      mayBeEmpty: true
      all: objects.all(deployment, size(deployment.spec.?selector.?matchLabels.orValue({})) == 0)
      for: reconcile
