apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: scratch}
spec:
  storageClassName: managed-csi
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
