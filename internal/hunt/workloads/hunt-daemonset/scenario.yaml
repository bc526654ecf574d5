apiVersion: relapse/v1
kind: Scenario
name: hunt-daemonset
summary: A DaemonSet is made, rolled to a new image and deleted.
subject: kube-controller-manager
needs: [nodes, simulated-kubelets]

exercise:
  - apply:
      object:
        apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: agent}
        spec:
          selector: {matchLabels: {app: agent}}
          template:
            metadata: {labels: {app: agent}}
            spec:
              containers: [{name: agent, image: "registry.k8s.io/pause:3.10"}]
  - wait: &rolled-out
      of: &agent {apiVersion: apps/v1, kind: DaemonSet, name: agent}
      each: >-
        object.status.?observedGeneration.orValue(0) == object.metadata.generation && object.status.desiredNumberScheduled > 0 &&
        [object.status.?updatedNumberScheduled, object.status.?numberAvailable].all(n, n.orValue(0) == object.status.desiredNumberScheduled)
      within: 1m
  - patch: {of: *agent, merge: {spec: {template: {spec: {containers: [{name: agent, image: "registry.k8s.io/pause:3.10.1"}]}}}}}
  - wait: *rolled-out
  - delete: {of: *agent}
