apiVersion: relapse/v1
kind: Scenario
name: disks-detach-keeps-failing
summary: Every update of an instance fails, so a disk never leaves it and its pod cannot start elsewhere.
incident: https://github.com/Azure/AKS/issues/615
labels: [disks]
subject: azure
needs: [azure, azure-emulator, nodes, simulated-kubelets]

setup:
  - createPool: {name: data, count: 1}
  - runDiskDriver: {}
  - apply: {file: db.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, name: db-0}
      each: object.status.phase == "Running"
      within: 1m
  - scalePool: {name: data, count: 2}
fault:
  - injectARMFault: {kind: fail, status: 409, code: AttachDiskWhileBeingDetached, operation: "*/virtualMachines/write", resource: "*/aks-data-*/virtualMachines/0"}
  - drainNodes: {pool: data, instances: ["0"]}
  - wait:
      of: {apiVersion: v1, kind: Event, namespace: default}
      all: objects.exists(event, event.reason == "DetachFailed")
      within: 1m
remedy:
  - armRequest: {method: DELETE, of: {azure: virtualMachines, name: "aks-data-*_0"}}
expect:
  - name: the pod runs on the other node
    eventually:
      of: {apiVersion: v1, kind: Pod, name: db-0}
      all: objects.exists(pod, pod.status.phase == "Running" && pod.spec.nodeName.endsWith("vmss000001"))
      within: pod-ready
      baseline: false
keep:
  - name: the claim keeps its volume
    preserved:
      of: {apiVersion: v1, kind: PersistentVolumeClaim}
      value: "[object.metadata.uid, object.spec.volumeName]"
  - name: the disk is not deleted
    preserved:
      of: {azure: disks, name: pvc-*}
      value: object.properties.?uniqueId
