apiVersion: apps/v1
kind: Deployment
metadata:
  name: workload
spec:
  replicas: 2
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
