apiVersion: relapse/v1
kind: Scenario
name: nodes-cilium-chart-toleration
summary: Cilium's chart gives its operator no toleration for the cloud provider's start-up taint, so a new cluster never gets a network.
incident: https://github.com/cilium/cilium/issues/41098
labels: [nodes, version, helm]
subject: chart/cilium
needs: [nodes, simulated-kubelets]
params:
  chartVersion: v1.18.2 # the candidate
control:
  params: {chartVersion: v1.18.1}

# A kubelet with an external cloud provider registers with this taint.
setup:
  - patch:
      of: &nodes {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool}
      merge: {spec: {taints: [{key: node.cloudprovider.kubernetes.io/uninitialized, value: "true", effect: NoSchedule}]}}

fault:
  - helm:
      module: github.com/cilium/cilium
      version: ${{ chartVersion }}
      chart: install/kubernetes/cilium
      release: cilium
      values:
        nodeSelector: &pools {kubernetes.azure.com/agentpool: system} # and not kind's own node
        operator: {replicas: 1, nodeSelector: *pools}
        envoy: {nodeSelector: *pools}
        hubble: {enabled: false}

expect:
  - name: the scheduler finds a node for the operator
    eventually:
      of: {apiVersion: v1, kind: Pod, selector: name=cilium-operator}
      all: objects.exists(pod, has(pod.spec.nodeName))
      baseline: false
      within: pod-ready

keep:
  - name: the nodes keep their taint
    always:
      of: *nodes
      each: object.spec.?taints.orValue([]).exists(t, t.key == "node.cloudprovider.kubernetes.io/uninitialized")
      for: 1s
