apiVersion: relapse/v1
kind: Scenario
name: nodes-spot-label-dropped
summary: A label update on a spot pool takes AKS's spot label with it, and pods that require it cannot come back.
incident: https://github.com/Azure/AKS/issues/3152
labels: [nodes]
subject: azure
needs: [azure, azure-emulator, nodes]
params:
  image: registry.k8s.io/pause:3.10.1

setup:
  - setProvider: {platformLabels: drop}
  - createPool: {name: spot, count: 1, spot: true, labels: {team: red}}
  - apply: {file: batch.yaml}

fault:
  - updatePool: {name: spot, labels: {team: blue}}
  # Affinity is ignored while a pod runs, so the harm waits for the next one.
  - churnPods: {selector: app=batch, until: Created}

remedy:
  - updatePool: {name: spot, labels: {team: blue, kubernetes.azure.com/scalesetpriority: spot}}

exercise:
  - churnPods: {selector: app=batch}

expect:
  - name: the pool's nodes have the spot label
    eventually:
      of: &nodes {apiVersion: v1, kind: Node, selector: agentpool=spot}
      each: object.metadata.labels[?'kubernetes.azure.com/scalesetpriority'].orValue('') == 'spot'
      within: reconcile
  - name: the pods that require a spot node run
    eventually:
      of: {apiVersion: v1, kind: Pod, selector: app=batch}
      all: objects.filter(pod, pod.status.phase == 'Running' && !has(pod.metadata.deletionTimestamp)).size() == 2

keep:
  - name: the update reaches the nodes
    eventually:
      of: *nodes
      each: object.metadata.labels.team == 'blue'
      within: reconcile
  - name: no node is replaced
    preserved: {of: *nodes, value: object.status.nodeInfo.bootID, for: 1s}
  - name: the nodes keep the spot taint
    always:
      of: *nodes
      each: object.spec.?taints.orValue([]).exists(t, t.key == 'kubernetes.azure.com/scalesetpriority')
      for: 1s
  - name: the workload is not deleted or scaled, and still requires a spot node
    preserved:
      of: {apiVersion: apps/v1, kind: Deployment, name: batch}
      value: "[object.metadata.uid, object.spec.replicas, object.spec.template.spec]"
      for: 1s
