apiVersion: relapse/v1
kind: Scenario
name: hunt-deployment
summary: A Deployment is made, rolled to a new image, scaled down and deleted.
subject: kube-controller-manager
needs: [nodes, simulated-kubelets]

exercise:
  - apply:
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 2
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              containers: [{name: web, image: "registry.k8s.io/pause:3.10"}]
  - wait: &rolled-out
      of: &web {apiVersion: apps/v1, kind: Deployment, name: web}
      each: >-
        object.status.?observedGeneration.orValue(0) == object.metadata.generation &&
        [object.status.?replicas, object.status.?updatedReplicas, object.status.?availableReplicas].all(n, n.orValue(0) == object.spec.replicas)
      within: 1m
  - patch: {of: *web, merge: {spec: {template: {spec: {containers: [{name: web, image: "registry.k8s.io/pause:3.10.1"}]}}}}}
  - wait: *rolled-out
  - patch: {of: *web, merge: {spec: {replicas: 1}}}
  - wait: *rolled-out
  - delete: {of: *web}
