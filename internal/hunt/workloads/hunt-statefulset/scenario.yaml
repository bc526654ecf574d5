apiVersion: relapse/v1
kind: Scenario
name: hunt-statefulset
summary: A StatefulSet is made, rolled to a new image, scaled down and deleted.
subject: kube-controller-manager
needs: [nodes, simulated-kubelets]

exercise:
  - apply:
      object:
        apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: db}
        spec:
          replicas: 2
          serviceName: db
          selector: {matchLabels: {app: db}}
          template:
            metadata: {labels: {app: db}}
            spec:
              containers: [{name: db, image: "registry.k8s.io/pause:3.10"}]
  - wait: &rolled-out
      of: &db {apiVersion: apps/v1, kind: StatefulSet, name: db}
      each: >-
        object.status.?observedGeneration.orValue(0) == object.metadata.generation &&
        [object.status.?replicas, object.status.?updatedReplicas, object.status.?readyReplicas].all(n, n.orValue(0) == object.spec.replicas)
      within: 1m
  - patch: {of: *db, merge: {spec: {template: {spec: {containers: [{name: db, image: "registry.k8s.io/pause:3.10.1"}]}}}}}
  - wait: *rolled-out
  - patch: {of: *db, merge: {spec: {replicas: 1}}}
  - wait: *rolled-out
  - delete: {of: *db}
