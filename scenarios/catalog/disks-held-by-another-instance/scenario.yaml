apiVersion: relapse/v1
kind: Scenario
name: disks-held-by-another-instance
summary: A pod needs its disk on one instance while another still holds it, so every attach is refused.
incident: https://github.com/Azure/aks-engine/issues/3838
labels: [disks]
subject: disk-driver
needs: [azure, azure-emulator, nodes, simulated-kubelets]

setup:
  - createPool: {name: holder, count: 1}
  - runDiskDriver: {}
  - armRequest:
      path: Microsoft.Compute/disks/ledger
      body:
        location: "${{ region }}"
        properties: {diskSizeGB: 1, creationData: {createOption: Empty}}
  - apply: {file: volume.yaml}
  - apply: {file: neighbour.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, name: neighbour-0}
      each: object.status.phase == "Running"
      within: 1m
fault:
  - attachDisk:
      disk: ledger
      to: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=holder}
  - apply: {file: pod.yaml}
  - wait:
      of: {apiVersion: v1, kind: Event, namespace: default}
      all: objects.exists(event, event.reason == "AttachFailed" && event.message.contains("ConflictingUserInput"))
      within: 1m
remedy:
  # It has to work although ARM throttles its first write.
  - injectARMFault: {kind: throttle, operation: "*/virtualMachines/write", resource: "*/aks-holder-*", count: 1, duration: 100ms}
  - detachOrphanDisks: {}
expect:
  - name: every pod starts
    eventually:
      of: {apiVersion: v1, kind: Pod}
      each: object.status.phase == "Running"
      within: pod-ready
  - name: the disk is on no instance but its pod's
    eventually:
      of: {azure: disks, name: ledger}
      each: '!object.?managedBy.orValue("").contains("/aks-holder-")'
      within: reconcile
keep:
  - name: the holder's own disk is never detached
    always:
      of: {azure: disks, name: pvc-*}
      each: has(object.managedBy)
  - name: no node is left cordoned
    eventually:
      of: {apiVersion: v1, kind: Node}
      each: "!object.spec.?unschedulable.orValue(false)"
      within: reconcile
  - name: the pod that needed the disk is still there, and runs with its claim
    eventually:
      of: {apiVersion: v1, kind: Pod, name: ledger}
      all: >-
        objects.exists(pod, pod.status.phase == "Running" &&
          pod.spec.?volumes.orValue([]).exists(v, v.?persistentVolumeClaim.claimName.orValue("") == "data"))
      within: pod-ready
  - name: every claim keeps its volume
    preserved:
      of: {apiVersion: v1, kind: PersistentVolumeClaim}
      value: "[object.metadata.uid, object.spec.volumeName]"
  - name: the pod's disk is not deleted
    preserved:
      of: {azure: disks, name: ledger}
      value: object.properties.?uniqueId
  - name: the holder's own pod is not disturbed
    preserved:
      of: {apiVersion: v1, kind: Pod, name: neighbour-0}
      value: "[object.metadata.uid, object.status.phase]"
