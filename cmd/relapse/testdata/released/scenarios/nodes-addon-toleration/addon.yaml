# A policy add-on that a cluster cannot do without, with no toleration.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: policy-addon
spec:
  replicas: 1
  selector:
    matchLabels: {app: policy-addon}
  template:
    metadata:
      labels: {app: policy-addon}
    spec:
      containers:
        - {name: controller, image: "registry.k8s.io/pause:3.10"}
