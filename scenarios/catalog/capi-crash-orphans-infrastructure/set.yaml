apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineSet
metadata: {name: workers}
spec:
  clusterName: demo
  replicas: 0
  selector: {matchLabels: {pool: workers}}
  template:
    metadata: {labels: {pool: workers}}
    spec:
      clusterName: demo
      bootstrap: {dataSecretName: none}
      infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: StubMachineTemplate, name: small}
