apiVersion: relapse/v1
kind: Scenario
name: disks-attached-to-deleted-node
summary: A Node is deleted while its disk is mounted, and the VolumeAttachment that stays keeps the pod from moving.
labels: [disks]
subject: kube-controller-manager
needs: [azure, azure-emulator, nodes, simulated-kubelets]

setup:
  - createPool: {name: data, count: 1}
  - runDiskDriver: {}
  - apply: {file: ../disks-detach-keeps-failing/db.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, name: db-0}
      each: object.status.phase == "Running"
      within: 1m
  - patch:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=data}
      merge: {metadata: {labels: {first: "true"}}}
  - scalePool: {name: data, count: 2}
fault:
  - delete: {of: {apiVersion: v1, kind: Node, selector: first=true}}
  - delete: {of: {apiVersion: v1, kind: Pod, name: db-0}}
remedy:
  - delete: {of: {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment}}
  # It would otherwise go on believing in the attachment for some minutes.
  - restartController: {name: kube-controller-manager}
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
