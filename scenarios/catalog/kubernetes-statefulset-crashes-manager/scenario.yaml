apiVersion: relapse/v1
kind: Scenario
name: kubernetes-statefulset-crashes-manager
summary: A StatefulSet with a negative revisionHistoryLimit crashes the controller manager.
incident: https://github.com/kubernetes/kubernetes/issues/129018
labels: [kubernetes, version, other-versions]
subject: kube-controller-manager
needs: [control-plane]
control:
  kubernetes: {version: 1.30.3}

setup:
  - apply:
      object:
        apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: db}
        spec:
          serviceName: db
          replicas: 0
          selector: {matchLabels: {app: db}}
          template:
            metadata: {labels: {app: db}}
            spec: &pod
              containers: [{name: main, image: "registry.k8s.io/pause:3.10.1"}]
  - wait:
      of: &set {apiVersion: apps/v1, kind: StatefulSet, name: db}
      each: &observed object.?status.?observedGeneration.orValue(0) == 1
      within: 1m

fault:
  - apply:
      object:
        apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: cache}
        spec:
          revisionHistoryLimit: -1
          serviceName: cache
          replicas: 0
          selector: {matchLabels: {app: cache}}
          template:
            metadata: {labels: {app: cache}}
            spec: *pod
  # The controller trims the history just after it has written the status.
  - wait:
      of: {apiVersion: apps/v1, kind: StatefulSet, name: cache}
      each: *observed
      within: 1m

exercise:
  - patch: {of: *set, merge: {spec: {replicas: 1}}}

expect:
  - name: the controller manager keeps running
    always:
      of: {component: kube-controller-manager}
      each: object.exits == 0
      for: reconcile

keep:
  - name: another StatefulSet still scales
    eventually:
      of: *set
      each: object.status.replicas == 1
      within: 30s
