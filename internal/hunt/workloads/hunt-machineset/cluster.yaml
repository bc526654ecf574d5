# A Cluster on the stub infrastructure provider: its Machines are made, and
# never provisioned.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: StubCluster
metadata: {name: demo}
spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: StubMachineTemplate
metadata: {name: small}
spec: {template: {spec: {size: small}}}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: demo}
spec:
  infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: StubCluster, name: demo}
---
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
