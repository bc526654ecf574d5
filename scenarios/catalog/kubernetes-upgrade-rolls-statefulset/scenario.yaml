apiVersion: relapse/v1
kind: Scenario
name: kubernetes-upgrade-rolls-statefulset
summary: Upgrading the control plane from 1.33 to 1.34 replaces the pods of a StatefulSet that nobody has changed.
incident: https://github.com/kubernetes/kubernetes/issues/134773
labels: [kubernetes, version, other-versions]
subject: kube-controller-manager
needs: [control-plane, nodes, simulated-kubelets]
params:
  upgradeTo: 1.34.3 # the candidate
kubernetes: {version: 1.33.4}
control:
  params: {upgradeTo: 1.34.0}
  kubernetes: {version: 1.33.4}

setup:
  - apply:
      object:
        apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: db}
        spec:
          serviceName: db
          selector: {matchLabels: {app: db}}
          template:
            metadata: {labels: {app: db}}
            spec: &pod
              containers: [{name: main, image: "registry.k8s.io/pause:3.10.1"}]
  - wait:
      of: &set {apiVersion: apps/v1, kind: StatefulSet, name: db}
      each: &ready object.?status.?readyReplicas.orValue(0) == 1
      within: 1m

fault:
  - upgradeController: {name: control-plane, version: "${{ upgradeTo }}"}
  # The window opens once the new StatefulSet controller is at work.
  - apply:
      object:
        apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: later}
        spec:
          serviceName: later
          selector: {matchLabels: {app: later}}
          template:
            metadata: {labels: {app: later}}
            spec: *pod
  - wait:
      of: {apiVersion: apps/v1, kind: StatefulSet, name: later}
      each: *ready
      within: 1m

expect:
  - name: the StatefulSet keeps its revision
    preserved: {of: *set, value: object.status.updateRevision}
  - name: its pod is not replaced
    preserved:
      of: {apiVersion: v1, kind: Pod, selector: app=db}
      value: object.metadata.uid
      for: reconcile
