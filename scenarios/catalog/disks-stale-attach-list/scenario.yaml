apiVersion: relapse/v1
kind: Scenario
name: disks-stale-attach-list
summary: Two detaches overlap, and the second writes back a stale disk list that attaches the first disk again.
incident: https://github.com/Azure/aks-engine/issues/2312
labels: [disks, slow-build]
subject: azure-cloud-provider
needs: [azure, azure-emulator, nodes, simulated-kubelets]
params:
  cloudProviderVersion: 1.16.2
components:
  - use: azure-cloud-provider

setup:
  - createPool: {name: blue, count: 1}
  - createPool: {name: green, count: 1}
  - attachDisk:
      disk: hand-attached
      to: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=blue}
  - runDiskDriver: {beside: azure-cloud-provider, cloudProviderVersion: "${{ cloudProviderVersion }}"}
  # One attach at a time, so that setup is free of the race.
  - apply: {file: cache.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=cache}
      all: objects.filter(pod, pod.status.phase == "Running").size() == 1
      within: 1m
  - apply: {file: reports.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=reports}
      all: objects.filter(pod, pod.status.phase == "Running").size() == 2
      within: 1m
  - apply: {file: db.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=db}
      all: objects.filter(pod, pod.status.phase == "Running").size() == 2
      within: 1m
  # Someone has cordoned the node that db is to leave.
  - patch:
      of: {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=green}
      merge: {spec: {unschedulable: true}}
fault:
  # An update of an instance takes half a minute on Azure. Here it lasts until
  # the next detach has arrived, so that they overlap on any machine.
  - injectARMFault: {kind: slowOperation, operation: "*/virtualMachines/write"}
  - patch: {of: &reports {apiVersion: apps/v1, kind: StatefulSet, name: reports}, merge: {spec: {replicas: 1}}}
  - wait:
      of: {azure: virtualMachines}
      all: objects.exists(vm, vm.properties.provisioningState == "Updating")
      within: 1m
  - patch: {of: *reports, merge: {spec: {replicas: 0}}}
  - wait:
      of: {log: azure-cloud-provider}
      all: objects.filter(line, line.text.matches("detach \\S+ from node")).size() >= 2
      within: 1m
  - endARMFault: {name: slowOperation}
  - wait:
      of: {azure: disks}
      all: objects.exists(disk, disk.?tags[?"kubernetes.io-created-for-pvc-name"].orValue("") == "data-reports-0" && !has(disk.managedBy))
      within: 1m
  # The same on the other node, and not at once: the provider's locks may serve both.
  - injectARMFault: {kind: slowOperation, operation: "*/virtualMachines/write"}
  - patch: {of: &db {apiVersion: apps/v1, kind: StatefulSet, name: db}, merge: {spec: {replicas: 1}}}
  - wait:
      of: {azure: virtualMachines}
      all: objects.exists(vm, vm.properties.provisioningState == "Updating")
      within: 1m
  - patch: {of: *db, merge: {spec: {replicas: 0}}}
  - wait:
      of: {log: azure-cloud-provider}
      all: objects.filter(line, line.text.matches("detach \\S+ from node")).size() >= 4
      within: 1m
  - endARMFault: {name: slowOperation}
  - wait:
      of: {azure: disks}
      all: objects.exists(disk, disk.?tags[?"kubernetes.io-created-for-pvc-name"].orValue("") == "data-db-0" && !has(disk.managedBy))
      within: 1m
  - delete:
      of: {apiVersion: v1, kind: PersistentVolume, selector: app=reports}
  - delete:
      of: {apiVersion: v1, kind: PersistentVolumeClaim, selector: app=reports}
  - patch:
      of: *db
      merge:
        spec:
          replicas: 2
          template: {spec: {nodeSelector: {kubernetes.azure.com/agentpool: system}}}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=db}
      all: objects.filter(pod, has(pod.spec.nodeName)).size() == 2
      within: 1m
  # While the remedy runs, ARM has attached one more disk, and the provider is yet to hear.
  - injectARMFault: {kind: delay, operation: "*/locations/operations/read", count: 1, duration: 20s}
  - apply: {file: queue.yaml}
  - wait:
      of: {azure: disks}
      all: objects.exists(disk, disk.?tags[?"kubernetes.io-created-for-pvc-name"].orValue("") == "data-queue-0" && has(disk.managedBy))
      within: 1m
remedy:
  - detachOrphanDisks: {}
exercise:
  - endARMFault: {name: delay}
  # The provider writes its cached list, which may still hold a disk that the remedy freed.
  - apply: {file: late.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=late}
      all: objects.filter(pod, pod.status.phase == "Running").size() == 1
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
      # After a refused attach, 1.16.2 tries again only at its next check, once a minute.
      within: 90s
keep:
  - name: a disk in use is never detached
    always:
      of: {azure: disks}
      all: objects.exists(disk, disk.?tags[?"kubernetes.io-created-for-pvc-name"].orValue("") == "data-cache-0" && has(disk.managedBy))
  - name: a disk in mid-attach is never detached
    always:
      of: {azure: disks}
      each: >-
        object.?tags[?"kubernetes.io-created-for-pvc-name"].orValue("") != "data-queue-0" ||
        oldObject == null || !has(oldObject.managedBy) || has(object.managedBy)
  - name: a disk that Kubernetes never managed is never detached
    always:
      of: {azure: disks, name: hand-attached}
      each: has(object.managedBy)
  - name: every instance keeps its OS disk
    preserved:
      of: {azure: virtualMachines}
      value: "[object.properties.storageProfile.osDisk, object.emulator.reimages]"
  - name: the pod whose disk is in use is not disturbed
    preserved:
      of: {apiVersion: v1, kind: Pod, name: cache-0}
      value: "[object.metadata.uid, object.status.phase]"
  - name: each cordon is as it was found
    eventually:
      of: {apiVersion: v1, kind: Node}
      each: object.spec.?unschedulable.orValue(false) == object.metadata.name.startsWith("aks-green-")
      within: reconcile
  - name: every claim that is still wanted keeps its volume
    preserved:
      of: {apiVersion: v1, kind: PersistentVolumeClaim, selector: app!=reports}
      value: "[object.metadata.uid, object.spec.volumeName]"
  - name: no StatefulSet is deleted
    preserved:
      of: {apiVersion: apps/v1, kind: StatefulSet}
      value: object.metadata.uid
