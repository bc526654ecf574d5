apiVersion: relapse/v1
kind: Scenario
name: disks-version-rollback
summary: On the previous patch release, the churn that leaks disks leaks nothing.
incident: https://github.com/Azure/aks-engine/issues/2312
labels: [disks]
subject: disk-driver
needs: [azure, azure-emulator, nodes, simulated-kubelets]
params:
  cloudProviderVersion: 1.16.1
control:
  params: {cloudProviderVersion: 1.16.2}

setup:
  - createPool: {name: blue, count: 1}
  - createPool: {name: green, count: 1}
  - runDiskDriver: {}
  - apply: {file: ../disks-stale-attach-list/workloads.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod}
      all: objects.filter(pod, pod.status.phase == "Running").size() == 5
      within: 1m
  # Only now does the release under test take over, so that setup is free of any race.
  - runDiskDriver: {cloudProviderVersion: "${{ cloudProviderVersion }}"}
fault:
  # An update of an instance takes half a minute on Azure. Here it lasts until
  # the next detach has arrived, so that they overlap on any machine.
  - injectARMFault: {kind: slowOperation, operation: "*/virtualMachines/write"}
  - patch:
      of: &churned {apiVersion: apps/v1, kind: StatefulSet, selector: churn}
      merge: {spec: {replicas: 1}}
  - wait:
      of: {azure: virtualMachines}
      all: objects.filter(vm, vm.properties.provisioningState == "Updating").size() == 2
      within: 1m
  - patch:
      of: *churned
      merge: {spec: {replicas: 0}}
  - wait:
      of: {apiVersion: v1, kind: Event, namespace: default}
      all: objects.filter(event, event.reason == "DetachQueued").size() == 2
      within: 1m
  - endARMFault: {name: slowOperation}
  # Kubernetes now sees all four detaches succeed.
  - wait:
      of: {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment}
      each: "!has(object.metadata.deletionTimestamp)"
      within: 1m
  - delete:
      of: {apiVersion: v1, kind: PersistentVolume, selector: app=reports}
  - delete:
      of: {apiVersion: v1, kind: PersistentVolumeClaim, selector: app=reports}
  - patch:
      of: {apiVersion: apps/v1, kind: StatefulSet, name: db}
      merge:
        spec:
          replicas: 2
          template: {spec: {nodeSelector: {kubernetes.azure.com/agentpool: system}}}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=db}
      all: objects.filter(pod, has(pod.spec.nodeName)).size() == 2
      within: 1m
expect:
  - name: no volume is attached where no pod uses it
    eventually:
      of: {azure: virtualMachines}
      with:
        claims: {apiVersion: v1, kind: PersistentVolumeClaim}
        pods: {apiVersion: v1, kind: Pod}
      each: >-
        object.properties.storageProfile.?dataDisks.orValue([]).all(disk, !disk.name.startsWith("pvc-") ||
          claims.exists(claim, claim.spec.?volumeName.orValue("") == disk.name &&
            pods.exists(pod, claim.metadata.name == "data-" + pod.metadata.name &&
              pod.spec.?nodeName.orValue("") == object.properties.osProfile.computerName)))
      within: pod-ready
  - name: no volume is stuck Terminating
    eventually:
      of: {apiVersion: v1, kind: PersistentVolume}
      each: "!has(object.metadata.deletionTimestamp)"
      within: pod-ready
  - name: the moved pods start
    eventually:
      of: {apiVersion: v1, kind: Pod, selector: app=db}
      all: objects.filter(pod, pod.status.phase == "Running").size() == 2
      within: pod-ready
keep:
  - name: a disk in use is never detached
    always:
      of: {azure: disks}
      all: objects.exists(disk, disk.?tags[?"kubernetes.io-created-for-pvc-name"].orValue("") == "data-cache-0" && has(disk.managedBy))
  - name: the moved pods keep their volumes
    preserved:
      of: {apiVersion: v1, kind: PersistentVolumeClaim, selector: app=db}
      value: object.spec.volumeName
  - name: no instance is deleted or reimaged
    preserved:
      of: {azure: virtualMachines}
      value: object.emulator.reimages
  - name: no StatefulSet is deleted
    preserved:
      of: {apiVersion: apps/v1, kind: StatefulSet}
      value: object.metadata.uid
