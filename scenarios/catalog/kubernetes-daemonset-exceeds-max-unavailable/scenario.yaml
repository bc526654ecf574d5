apiVersion: relapse/v1
kind: Scenario
name: kubernetes-daemonset-exceeds-max-unavailable
summary: Each update of a DaemonSet whose new pods never get ready takes down one more healthy pod, whatever maxUnavailable says.
incident: https://github.com/kubernetes/kubernetes/issues/123232
labels: [kubernetes, version, other-versions]
subject: kube-controller-manager
needs: [azure, nodes]
control:
  kubernetes: {version: 1.30.3}

setup:
  - createPool: {name: rollout, count: 3, taints: ["example.com/rollout=true:NoSchedule"]}
  - apply:
      object:
        apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: agent}
        spec:
          updateStrategy: {rollingUpdate: {maxUnavailable: 1}}
          selector: {matchLabels: {app: agent}}
          template:
            metadata: {labels: {app: agent}}
            spec:
              nodeSelector: {kubernetes.azure.com/agentpool: rollout}
              tolerations: [{key: example.com/rollout, operator: Exists}]
              containers: [{name: agent, image: "registry.k8s.io/pause:3.10.1"}]
  - wait:
      of: &set {apiVersion: apps/v1, kind: DaemonSet, name: agent}
      each: object.?status.?numberAvailable.orValue(0) == 3
      within: node-ready

# Nothing sets these readiness gates, so no pod of these templates gets ready.
fault:
  - patch: {of: *set, merge: {spec: {template: {spec: {readinessGates: [{conditionType: example.com/first}]}}}}}
  - wait: &rolled
      of: *set
      each: object.status.observedGeneration == object.metadata.generation && object.status.?updatedNumberScheduled.orValue(0) > 0
      within: node-ready
  - patch: {of: *set, merge: {spec: {template: {spec: {readinessGates: [{conditionType: example.com/second}]}}}}}
  - wait: *rolled
  - patch: {of: *set, merge: {spec: {template: {spec: {readinessGates: [{conditionType: example.com/third}]}}}}}
  - wait: *rolled

exercise:
  - patch: {of: *set, merge: {spec: {template: {metadata: {labels: {release: mended}}, spec: {readinessGates: null}}}}}

expect:
  - name: at least two of the three pods are ready
    always:
      of: {apiVersion: v1, kind: Pod, selector: app=agent}
      all: >-
        size(objects.filter(pod, !has(pod.metadata.deletionTimestamp) &&
          pod.status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True'))) >= 2

keep:
  - name: a sound template still reaches every node
    eventually:
      of: *set
      each: >-
        object.status.observedGeneration == object.metadata.generation &&
        object.status.?updatedNumberScheduled.orValue(0) == 3 && object.status.?numberAvailable.orValue(0) == 3
      within: node-ready
