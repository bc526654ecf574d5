# Moved to another pool during the fault.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      nodeSelector: {kubernetes.azure.com/agentpool: green}
      containers:
        - name: db
          image: registry.k8s.io/pause:3.10
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: managed-csi
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
