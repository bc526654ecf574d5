apiVersion: relapse/v1
kind: Scenario
name: kubernetes-deletion-time-in-past
summary: A second delete with a shorter grace period moves a pod's deletionTimestamp into the past.
incident: https://github.com/kubernetes/kubernetes/issues/87039
labels: [kubernetes, version, other-versions]
subject: kube-apiserver
control:
  kubernetes: {version: 1.32.3}

setup:
  # No kubelet will end this pod. The second delete comes from the controller
  # manager, with no grace, once the node has been missing for 40s.
  - apply:
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: stranded}
        spec:
          nodeName: gone-${{ namespace }}
          terminationGracePeriodSeconds: 600
          containers: [{name: main, image: "registry.k8s.io/pause:3.10.1"}]

fault:
  - delete:
      of: &pod {apiVersion: v1, kind: Pod, name: stranded}
  - wait:
      of: *pod
      all: size(objects) == 0
      within: 3m

expect:
  # Both times are the API server's, so the clock of this machine plays no part.
  - name: the deletion time is not moved back to the first delete
    always:
      of: *pod
      all: >-
        objects.all(pod, !has(pod.metadata.deletionTimestamp) ||
          timestamp(pod.metadata.deletionTimestamp) - timestamp(pod.metadata.creationTimestamp) > duration('30s'))
