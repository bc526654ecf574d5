# The shape of Cilium's agent: on every node, whatever its taints.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cilium
  labels: {k8s-app: cilium}
spec:
  selector:
    matchLabels: {k8s-app: cilium}
  # A change to the template then reaches only the nodes that join later.
  updateStrategy: {type: OnDelete}
  template:
    metadata:
      labels: {k8s-app: cilium}
    spec:
      hostNetwork: true
      # In place of its probe: the simulated agent is Ready once the network works.
      readinessGates: [{conditionType: simulate.relapse/network-up}]
      tolerations: [{operator: Exists}]
      # On kind the control plane is a Node too. On AKS it is none.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.azure.com/agentpool, operator: Exists}]}]
      containers:
        - {name: cilium-agent, image: "quay.io/cilium/cilium:v1.11.4"}
