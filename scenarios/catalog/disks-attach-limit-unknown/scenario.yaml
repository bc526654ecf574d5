apiVersion: relapse/v1
kind: Scenario
name: disks-attach-limit-unknown
summary: A new node takes pending pods before the disk driver has published its limit, and gets more volumes than it can attach.
incident: https://github.com/kubernetes/kubernetes/issues/95911
labels: [disks]
subject: kube-scheduler
needs: [azure, azure-emulator, nodes, simulated-kubelets]

setup:
  # This size takes four data disks.
  - createPool: {name: data, count: 0, vmSize: Standard_D2s_v3}
  - runDiskDriver: {}
  - apply: {file: shards.yaml}
  - wait:
      of: {apiVersion: v1, kind: PersistentVolumeClaim}
      all: objects.filter(claim, claim.status.phase == "Bound").size() == 6
      within: 1m
guard:
  - updatePool: {name: data, taints: ["disk.csi.azure.com/agent-not-ready=true:NoSchedule"]}
fault:
  - scalePool: {name: data, count: 1}
  # The driver's pod is slow: an open node has taken the pods before it comes up.
  - wait:
      of: &shards {apiVersion: v1, kind: Pod, selector: app=shard}
      with:
        nodes: &node {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool=data}
      each: >-
        has(object.spec.nodeName) ||
        nodes.exists(node, node.spec.?taints.orValue([]).exists(taint, !taint.key.startsWith("node.kubernetes.io/")))
      within: 1m
  - publishDiskLimit: {of: *node, limit: 4}
exercise:
  # The driver lifts its taint. AKS refuses that while the pool declares it.
  - updatePool: {name: data, taints: []}
  - stripNodes: {of: *node, taints: [disk.csi.azure.com/agent-not-ready]}
expect:
  - name: the node is given no more volumes than it can attach
    always:
      of: *shards
      all: objects.filter(pod, has(pod.spec.nodeName)).size() <= 4
keep:
  - name: the pods that fit start
    eventually:
      of: *shards
      all: objects.filter(pod, pod.status.phase == "Running").size() == 4
      within: 30s
