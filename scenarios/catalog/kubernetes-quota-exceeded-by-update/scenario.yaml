apiVersion: relapse/v1
kind: Scenario
name: kubernetes-quota-exceeded-by-update
summary: A pod that is given a deadline moves into a Terminating quota that is already full.
incident: https://github.com/kubernetes/kubernetes/issues/124436
labels: [kubernetes, version, other-versions]
subject: kube-apiserver
control:
  kubernetes: {version: 1.32.3}

setup:
  - apply:
      object:
        apiVersion: v1
        kind: ResourceQuota
        metadata: {name: terminating}
        spec: {scopes: [Terminating], hard: {pods: "1"}}
  - apply:
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: batch}
        spec:
          activeDeadlineSeconds: 7200
          containers: &containers [{name: work, image: "registry.k8s.io/pause:3.10.1"}]
  - apply:
      object: {apiVersion: v1, kind: Pod, metadata: {name: server}, spec: {containers: *containers}}
  - wait:
      of: {apiVersion: v1, kind: ResourceQuota, name: terminating}
      each: object.status.?used.?pods.orValue('') == '1'
      within: 1m
      for: 1s

fault:
  - patch:
      of: {apiVersion: v1, kind: Pod, name: server}
      merge: {spec: {activeDeadlineSeconds: 7200}}
    mayFail: [Forbidden]

exercise:
  - patch:
      of: &batch {apiVersion: v1, kind: Pod, name: batch}
      merge: {spec: {activeDeadlineSeconds: 3600}}

expect:
  - name: no more pods have a deadline than the quota allows
    always:
      of: &pods {apiVersion: v1, kind: Pod}
      all: size(objects.filter(pod, has(pod.spec.activeDeadlineSeconds))) <= 1

keep:
  - name: both pods stay
    preserved: {of: *pods, value: has(object.metadata.deletionTimestamp)}
  - name: the pod that the quota counts can shorten its deadline
    eventually:
      of: *batch
      each: object.spec.activeDeadlineSeconds == 3600
      within: reconcile
