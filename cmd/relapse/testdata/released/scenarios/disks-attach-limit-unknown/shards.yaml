apiVersion: apps/v1
kind: StatefulSet
metadata: {name: shard}
spec:
  replicas: 6
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: shard}}
  template:
    metadata: {labels: {app: shard}}
    spec:
      nodeSelector: {kubernetes.azure.com/agentpool: data}
      containers:
        - name: shard
          image: registry.k8s.io/pause:3.10
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: managed-csi
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
