apiVersion: relapse/v1
kind: Scenario
name: network-update-resizes-scale-set
summary: An update that writes back a cached scale set restores its old capacity, and undoes a scale-up.
incident: https://github.com/kubernetes-sigs/cloud-provider-azure/issues/635
labels: [network, lost-update]
subject: azure
needs: [azure, azure-emulator, nodes]
params:
  omit: sku
control:
  params: {omit: ""}

setup:
  # The cloud provider fills its cache, and then the pool grows.
  - copyResource: {of: {azure: virtualMachineScaleSets}, as: cache}
  - scalePool: {name: system, count: 3}
fault:
  # The tag stands for the load balancer's backend pool, which is not emulated.
  - armRequest:
      of: {azure: virtualMachineScaleSets}
      from: cache
      body: {tags: {backend-pool: kubernetes}}
      omit: ["${{ omit }}"]
expect:
  - name: the scale set keeps its capacity
    preserved:
      of: {azure: virtualMachineScaleSets}
      value: object.sku.capacity
      for: 1s
  - name: every node stays
    preserved:
      of: {apiVersion: v1, kind: Node, selector: agentpool}
      value: object.metadata.uid
keep:
  - name: the update's own change is made
    eventually:
      of: {azure: virtualMachineScaleSets}
      each: object.tags[?"backend-pool"].orValue("") == "kubernetes"
      within: reconcile
