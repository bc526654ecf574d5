apiVersion: relapse/v1
kind: Scenario
name: disks-detach-undone
summary: A disk is detached through ARM, and the CSI driver's next attach on that node brings it back from its cache.
labels: [disks, slow-build]
subject: azuredisk-csi-driver
needs: [azure, azure-emulator, nodes, simulated-kubelets]
components:
  - use: azuredisk-csi-driver
  - use: csi-provisioner

setup:
  - createPool: {name: data, count: 1}
  - runCSIAttacher: {name: azuredisk-csi-driver}
  - apply: {file: web.yaml}
  - apply: {file: ledger.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=ledger}
      all: objects.filter(pod, pod.status.phase == "Running").size() == 1
      within: 1m
fault:
  # Someone strips a finalizer, so Kubernetes forgets the disk without a detach.
  - patch: {of: &attachments {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment}, merge: {metadata: {finalizers: null}}}
  - patch: {of: {apiVersion: apps/v1, kind: StatefulSet, name: ledger}, merge: {spec: {replicas: 0}}}
  - wait: {of: *attachments, all: size(objects) == 0, within: 1m}
  # They then detach it by hand, as az vmss disk detach would.
  - patch:
      of: {azure: virtualMachines, name: "aks-data-*"}
      merge: {properties: {storageProfile: {dataDisks: []}}}
  - wait:
      of: {azure: disks}
      all: &freed objects.exists(disk, disk.?tags[?"kubernetes.io-created-for-pvc-name"].orValue("") == "data-ledger-0" && !has(disk.managedBy))
      within: 1m
  - patch: {of: &web {apiVersion: apps/v1, kind: StatefulSet, name: web}, merge: {spec: {replicas: 1}}}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=web}
      all: objects.filter(pod, pod.status.phase == "Running").size() == 1
      within: 1m
remedy:
  # It has to hold by itself, with no watch to detach the disk a second time.
  - detachOrphanDisks: {watch: 0s}
exercise:
  - patch: {of: *web, merge: {spec: {replicas: 2}}}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=web}
      all: objects.filter(pod, pod.status.phase == "Running").size() == 2
      within: 1m
expect:
  - name: the disk that no pod uses is free, also after a further attach
    eventually:
      of: {azure: disks}
      all: *freed
      within: reconcile
      baseline: false
keep:
  - name: each running pod's disk is attached
    eventually:
      of: {azure: disks}
      all: objects.filter(disk, disk.?tags[?"kubernetes.io-created-for-pvc-name"].orValue("").startsWith("data-web-") && has(disk.managedBy)).size() == 2
      within: reconcile
  - name: no VolumeAttachment is left over
    eventually: {of: *attachments, all: size(objects) == 2, within: reconcile}
  - name: the node is not left cordoned
    eventually:
      of: {apiVersion: v1, kind: Node}
      each: "!object.spec.?unschedulable.orValue(false)"
      within: reconcile
  - name: the freed disk is not deleted
    preserved: {of: {azure: disks}, value: object.id}
