apiVersion: relapse/v1
kind: Scenario
name: hunt-azuredisk
summary: A claim gets a disk from the Azure Disk CSI driver, a pod uses it, and both are deleted.
labels: [slow-build]
needs: [azure, azure-emulator, nodes, simulated-kubelets]
components:
  - use: azuredisk-csi-driver
  - use: csi-provisioner

setup:
  - runCSIAttacher: {name: azuredisk-csi-driver}
  - wait: {of: {apiVersion: storage.k8s.io/v1, kind: CSINode}, all: size(objects) == 1, within: 1m}
exercise:
  - apply:
      object:
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data}
        spec: {storageClassName: managed-csi, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - wait: {of: &claim {apiVersion: v1, kind: PersistentVolumeClaim, name: data}, each: object.status.phase == "Bound", within: 1m}
  - apply:
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: db}
        spec:
          containers: [{name: db, image: "registry.k8s.io/pause:3.10.1", volumeMounts: [{name: data, mountPath: /data}]}]
          volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
  - wait: {of: &pod {apiVersion: v1, kind: Pod, name: db}, each: object.status.phase == "Running", within: 1m}
  - delete: {of: *pod}
  - wait: {of: {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment}, all: size(objects) == 0, within: 1m}
  - delete: {of: *claim}
  - wait: {of: {apiVersion: v1, kind: PersistentVolume}, all: size(objects) == 0, within: 1m}
  # hunt compares only what Kubernetes holds, so a leaked disk needs a wait of its own.
  - wait: {of: {azure: disks}, all: size(objects) == 0, within: 1m}
