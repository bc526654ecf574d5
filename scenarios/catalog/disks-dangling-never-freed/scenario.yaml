apiVersion: relapse/v1
kind: Scenario
name: disks-dangling-never-freed
summary: The cloud provider takes the name of a disk's instance for its node's, so it never frees a disk that a pod needs elsewhere.
incident: https://github.com/kubernetes/kubernetes/issues/90762
labels: [disks, slow-build]
subject: azure-cloud-provider
needs: [azure, azure-emulator, nodes, simulated-kubelets]
params:
  cloudProviderVersion: 1.16.10
control:
  params: {cloudProviderVersion: 1.16.9}
components:
  # The model knows nothing of this bug, or of its fix.
  - {use: azure-cloud-provider, fallback: ""}

setup:
  - createPool: {name: holder, count: 1}
  - attachDisk:
      disk: unmanaged
      to: &holder {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=holder}
  - attachDisk: {disk: ledger, to: *holder}
fault:
  - apply: {file: ledger.yaml}
  - wait:
      of: {apiVersion: v1, kind: Event}
      all: objects.exists(event, event.reason == "FailedAttachVolume" && event.message.contains("already attached"))
      within: 1m
  # The controller detaches only once the holder's Node has changed. Its kubelet would see to that within a minute.
  - patch: {of: *holder, merge: {metadata: {annotations: {example.com/touched: "true"}}}}
expect:
  - name: the pod starts
    eventually:
      of: {apiVersion: v1, kind: Pod, name: ledger}
      each: object.status.phase == "Running"
      within: 30s
      baseline: false
  - name: the disk moves to the pod's instance
    eventually:
      of: {azure: disks, name: ledger}
      each: object.?managedBy.orValue("").contains("/aks-system-")
      within: 30s
      baseline: false
keep:
  - name: a disk that Kubernetes never managed is never detached
    always:
      of: {azure: disks, name: unmanaged}
      each: has(object.managedBy)
  - name: the pod's disk is not deleted
    preserved:
      of: {azure: disks, name: ledger}
      value: object.id
