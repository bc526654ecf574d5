apiVersion: relapse/v1
kind: Scenario
name: nodes-wrong-zone-label
summary: A node is labelled with another zone than its machine's, so a pod that needs its real zone cannot be placed.
incident: https://github.com/Azure/AKS/issues/1337
labels: [nodes]
subject: azure
needs: [azure, azure-emulator, simulated-kubelets]

setup:
  - createPool: {name: zonal, count: 1, zones: ["1"]}
fault:
  - patch:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=zonal}
      merge: {metadata: {labels: {topology.kubernetes.io/zone: "${{ region }}-2"}}}
  - apply:
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: pinned}
        spec:
          nodeSelector: {topology.kubernetes.io/zone: "${{ region }}-1"}
          containers: [{name: app, image: "registry.k8s.io/pause:3.10"}]
remedy:
  - reimage: {pool: zonal}
expect:
  - name: a pod that needs the machine's zone runs
    eventually:
      of: {apiVersion: v1, kind: Pod, name: pinned}
      each: object.status.phase == "Running"
      within: pod-ready
      baseline: false
keep:
  - name: the pool keeps its zones and its size
    preserved:
      of: {azure: agentPools, name: zonal}
      value: "[object.properties.availabilityZones, object.properties.count]"
