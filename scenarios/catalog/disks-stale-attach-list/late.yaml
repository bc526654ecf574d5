# The next attach on a node that the remedy has changed.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: late}
spec:
  replicas: 1
  selector: {matchLabels: {app: late}}
  template:
    metadata: {labels: {app: late}}
    spec:
      nodeSelector: {kubernetes.azure.com/agentpool: green}
      tolerations: [{key: node.kubernetes.io/unschedulable, operator: Exists}]
      containers:
        - name: late
          image: registry.k8s.io/pause:3.10
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: managed-csi
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
