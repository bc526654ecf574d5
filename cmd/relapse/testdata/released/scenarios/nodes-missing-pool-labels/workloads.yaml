# One pod on each node of the pool.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: workload
spec:
  replicas: 1
  selector:
    matchLabels: {app: workload}
  template:
    metadata:
      labels: {app: workload}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - {name: main, image: "${{ image }}"}
      nodeSelector: {role: workload}
      tolerations:
        - {key: workload, value: "true", effect: NoSchedule}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: workload}
---
# Another tenant, who tolerates nothing and wants a node for each pod. With the pool
# closed to it, its second pod rightly waits.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stranger
spec:
  replicas: 1
  selector:
    matchLabels: {app: stranger}
  template:
    metadata:
      labels: {app: stranger}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - {name: main, image: "${{ image }}"}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: stranger}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stranger
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: stranger}
