# Stands for the server behind the webhook.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: policy
spec:
  replicas: 1
  selector:
    matchLabels: {app: policy}
  template:
    metadata:
      labels: {app: policy}
    spec:
      nodeSelector: {kubernetes.azure.com/agentpool: platform}
      containers:
        - {name: server, image: "registry.k8s.io/pause:3.10"}
