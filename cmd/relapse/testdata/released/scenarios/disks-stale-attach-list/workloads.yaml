# Retired during the fault, volumes and all.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: reports, labels: {churn: "true"}}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: reports}}
  template:
    metadata: {labels: {app: reports}}
    spec:
      nodeSelector: {kubernetes.azure.com/agentpool: blue}
      containers:
        - name: reports
          image: registry.k8s.io/pause:3.10
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: managed-csi
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
---
# Moved to another pool during the fault.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, labels: {churn: "true"}}
spec:
  replicas: 2
  podManagementPolicy: OrderedReady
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
---
# A bystander, whose disk is in use throughout.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache}
spec:
  replicas: 1
  podManagementPolicy: OrderedReady
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      nodeSelector: {kubernetes.azure.com/agentpool: blue}
      containers:
        - name: cache
          image: registry.k8s.io/pause:3.10
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: managed-csi
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
