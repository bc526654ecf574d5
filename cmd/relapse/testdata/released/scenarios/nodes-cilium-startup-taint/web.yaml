# An ordinary workload, for the pool that is about to grow.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      nodeSelector: {kubernetes.azure.com/agentpool: workload}
      containers:
        - {name: web, image: "registry.k8s.io/pause:3.10"}
