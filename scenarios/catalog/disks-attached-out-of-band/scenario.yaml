apiVersion: relapse/v1
kind: Scenario
name: disks-attached-out-of-band
summary: A volume's disk is attached to an instance behind Kubernetes's back, and the remedy frees it.
incident: https://github.com/Azure/aks-engine/issues/2312
labels: [disks]
subject: azure
needs: [azure, nodes, node-resource-group]
params:
  pool: oobdisk

setup:
  - createPool: {name: "${{ pool }}", count: 1}
  - armRequest:
      path: Microsoft.Compute/disks/${{ namespace }}-volume
      body:
        location: "${{ region }}"
        sku: {name: StandardSSD_LRS}
        properties: {diskSizeGB: 1, creationData: {createOption: Empty}}
  - apply: {file: volume.yaml}
  - attachDisk:
      disk: ${{ namespace }}-unmanaged
      to: &node {apiVersion: v1, kind: Node, selector: "kubernetes.azure.com/agentpool=${{ pool }}"}
fault:
  - attachDisk: {disk: "${{ namespace }}-volume", to: *node}
remedy:
  - detachOrphanDisks: {pool: "${{ pool }}"}
expect:
  - name: the unused volume's disk is free
    eventually:
      of: {azure: disks, name: "${{ namespace }}-volume"}
      each: "!has(object.managedBy)"
      within: reconcile
keep:
  - name: a disk that Kubernetes never managed is never detached
    always:
      of: {azure: disks, name: "${{ namespace }}-unmanaged"}
      each: has(object.managedBy)
  - name: the instance keeps its OS disk
    preserved:
      of: {azure: virtualMachines, name: "aks-${{ pool }}-*"}
      value: object.properties.storageProfile.osDisk
  - name: the node is not left cordoned
    eventually:
      of: *node
      each: "!object.spec.?unschedulable.orValue(false)"
      within: reconcile
  - name: the volume is not deleted
    preserved:
      of: {apiVersion: v1, kind: PersistentVolume, name: "${{ namespace }}-volume"}
      value: object.metadata.uid
  - name: the volume's disk is not deleted
    preserved:
      of: {azure: disks, name: "${{ namespace }}-volume"}
      value: object.properties.?uniqueId
