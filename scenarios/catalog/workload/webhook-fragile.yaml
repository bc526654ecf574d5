# A fail-closed webhook that is called for every new pod, its own included.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: policy
spec:
  replicas: 2
  selector:
    matchLabels: {app: policy}
  template:
    metadata:
      labels: {app: policy}
    spec:
      containers:
        - {name: server, image: "${{ image }}"}
---
apiVersion: v1
kind: Service
metadata:
  name: policy
spec:
  selector: {app: policy}
  ports: [{port: 443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
webhooks:
  - name: policy.example.com
    clientConfig:
      service: {namespace: "${{ namespace }}", name: policy}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
    failurePolicy: Fail
    sideEffects: None
    admissionReviewVersions: [v1]
