apiVersion: relapse/v1
kind: Scenario
name: disks-version-rollback
summary: On the previous patch release, the churn that leaks disks leaks nothing.
incident: https://github.com/Azure/aks-engine/issues/2312
labels: [disks, slow-build]
subject: azure-cloud-provider
needs: [azure, azure-emulator, nodes, simulated-kubelets]
params:
  cloudProviderVersion: 1.16.1
control:
  params: {cloudProviderVersion: 1.16.2}
components:
  - use: azure-cloud-provider

setup:
  - createPool: {name: blue, count: 1}
  - createPool: {name: green, count: 1}
  - runDiskDriver: {beside: azure-cloud-provider, cloudProviderVersion: "${{ cloudProviderVersion }}"}
  # One attach at a time, so that setup is free of the race.
  - apply: {file: ../disks-stale-attach-list/cache.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=cache}
      all: objects.filter(pod, pod.status.phase == "Running").size() == 1
      within: 1m
  - apply: {file: ../disks-stale-attach-list/reports.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=reports}
      all: objects.filter(pod, pod.status.phase == "Running").size() == 2
      within: 1m
  - apply: {file: ../disks-stale-attach-list/db.yaml}
  - wait:
      of: {apiVersion: v1, kind: Pod, selector: app=db}
      all: objects.filter(pod, pod.status.phase == "Running").size() == 2
      within: 1m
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
