# A bystander in mid-attach: ARM has attached its disk, and Kubernetes is yet to hear.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: queue}
spec:
  replicas: 1
  podManagementPolicy: OrderedReady
  selector: {matchLabels: {app: queue}}
  template:
    metadata: {labels: {app: queue}}
    spec:
      nodeSelector: {kubernetes.azure.com/agentpool: blue}
      containers:
        - name: queue
          image: registry.k8s.io/pause:3.10
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: managed-csi
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
