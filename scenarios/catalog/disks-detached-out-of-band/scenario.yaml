apiVersion: relapse/v1
kind: Scenario
name: disks-detached-out-of-band
summary: A disk is detached in Azure while Kubernetes believes it attached, and nothing attaches it again.
labels: [disks]
subject: azure
needs: [azure, azure-emulator, nodes, simulated-kubelets]

setup:
  - createPool: {name: data, count: 1}
  - runDiskDriver: {}
  - apply: {file: ../disks-detach-keeps-failing/db.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, name: db-0}
      each: object.status.phase == "Running"
      within: 1m
  - scalePool: {name: data, count: 2}
fault:
  - patch:
      of: {azure: virtualMachines, name: "aks-data-*_0"}
      merge: {properties: {storageProfile: {dataDisks: []}}}
remedy:
  - churnPods: {selector: app=db, move: true}
expect:
  - name: the disk is on the machine of the node that Kubernetes has it on
    eventually:
      of: {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment}
      with:
        machines: {azure: virtualMachines}
      all: >-
        objects.exists(a, a.status.attached && machines.exists(m,
          m.properties.osProfile.computerName == a.spec.nodeName && size(m.properties.storageProfile.?dataDisks.orValue([])) == 1))
      within: reconcile
keep:
  - name: the claim keeps its volume
    preserved:
      of: {apiVersion: v1, kind: PersistentVolumeClaim}
      value: "[object.metadata.uid, object.spec.volumeName]"
  - name: the disk is not deleted
    preserved:
      of: {azure: disks, name: pvc-*}
      value: object.properties.?uniqueId
