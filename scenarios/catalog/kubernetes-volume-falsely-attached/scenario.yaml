apiVersion: relapse/v1
kind: Scenario
name: kubernetes-volume-falsely-attached
summary: After a restart of the controller manager and a failed detach, a Node lists a volume that is no longer attached.
incident: https://github.com/kubernetes/kubernetes/issues/120571
labels: [kubernetes, version, other-versions]
subject: kube-controller-manager
needs: [control-plane, nodes, simulated-kubelets]
control:
  kubernetes: {version: 1.25.3}

# No CSI driver runs. The patches to the VolumeAttachment are the writes of its attacher.
setup:
  - apply: {file: volume.yaml}
  - wait:
      of: {apiVersion: v1, kind: PersistentVolume, name: "data-${{ namespace }}"}
      each: object.status.phase == 'Available'
      within: 1m
  - apply:
      object:
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data}
        spec:
          storageClassName: ""
          volumeName: data-${{ namespace }}
          accessModes: [ReadWriteOnce]
          resources: {requests: {storage: 1Gi}}
  - apply: {file: pod.yaml}
  - wait:
      of: &attachments {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment}
      all: size(objects) == 1
      within: 1m
  - patch: {of: *attachments, merge: {metadata: {finalizers: [example.com/attacher]}}}
  - patch: {of: *attachments, subresource: status, merge: {status: {attached: true}}}
  - wait:
      of: &pod {apiVersion: v1, kind: Pod, name: db}
      each: object.status.phase == 'Running'
      within: 1m

fault:
  - delete: {of: *pod}
  - wait:
      of: *attachments
      each: has(object.metadata.deletionTimestamp)
      within: 1m
  - restartController: {name: kube-controller-manager}
  - patch: {of: *attachments, subresource: status, merge: {status: {detachError: {message: the storage system timed out}}}}
  # The new process takes the volume for mounted until the Node next changes,
  # which a real kubelet's status report would see to.
  - patch:
      of: &nodes {apiVersion: v1, kind: Node, selector: kubernetes.azure.com/agentpool}
      merge: {metadata: {annotations: {example.com/reported: "true"}}}
  - wait:
      of: {log: kube-controller-manager}
      all: objects.exists(line, line.text.contains('the storage system timed out'))
      within: 1m
  - apply: {file: pod.yaml}
  - wait:
      of: *pod
      each: has(object.spec.nodeName)
      within: 1m
      for: 2s
  # The detach succeeds at last.
  - patch: {of: *attachments, merge: {metadata: {finalizers: null}}}

expect:
  - name: a Node lists a volume only while it is attached there
    eventually:
      of: *nodes
      with: {attachments: *attachments}
      each: >-
        size(object.status.?volumesAttached.orValue([])) <=
        size(attachments.filter(a, a.spec.nodeName == object.metadata.name && a.status.attached))
      within: pod-ready

keep:
  - name: the new pod still waits for its volume
    eventually:
      of: *pod
      all: size(objects) == 1 && objects[0].status.phase == 'Pending'
      within: 15s
