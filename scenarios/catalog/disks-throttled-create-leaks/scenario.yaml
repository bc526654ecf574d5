apiVersion: relapse/v1
kind: Scenario
name: disks-throttled-create-leaks
summary: ARM throttles the CSI driver's polls while it creates a disk, the driver calls that final, and the disk outlives its claim.
incident: https://github.com/kubernetes-sigs/azuredisk-csi-driver/pull/3650
labels: [disks, slow-build]
subject: azuredisk-csi-driver
needs: [azure, azure-emulator, nodes, simulated-kubelets]
control:
  params: {diskDriverVersion: v1.34.4}
components:
  - use: azuredisk-csi-driver
    # On the fixed release's dependencies, so that the arms differ in the driver's own code alone.
    builds:
      v1.34.4: {base: v1.34.11, replace: {sigs.k8s.io/azuredisk-csi-driver: v1.34.4}}
  # The driver gives up after about a minute. A provisioner that has stopped waiting never sees its answer.
  - {use: csi-provisioner, args: [--timeout=10m]}

setup:
  - runCSIAttacher: {name: azuredisk-csi-driver}
  - apply: {file: kept.yaml}
  - wait:
      of: {apiVersion: v1, kind: PersistentVolumeClaim, name: kept}
      each: object.status.phase == "Bound"
      within: 1m
fault:
  - injectARMFault: {kind: throttle, operation: "*/DiskOperations/*"}
  - apply: {file: scratch.yaml}
  - wait: {of: {azure: disks}, all: size(objects) == 2, within: 1m}
  - delete: {of: {apiVersion: v1, kind: PersistentVolumeClaim, name: scratch}}
  - wait:
      of: {apiVersion: v1, kind: Event}
      all: objects.exists(event, event.reason == "ProvisioningFailed" && event.involvedObject.name == "scratch")
      within: 5m
  - endARMFault: {name: throttle}
expect:
  - name: no disk outlives its claim
    eventually:
      of: {azure: disks}
      all: size(objects) == 1
      within: 45s
keep:
  - name: the other claim's disk is not deleted
    always:
      of: {azure: disks}
      all: objects.exists(disk, disk.?tags[?"kubernetes.io-created-for-pvc-name"].orValue("") == "kept")
