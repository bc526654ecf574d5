apiVersion: relapse/v1
kind: Scenario
name: kubernetes-rollout-stalls-after-error
summary: When the API server refuses to scale down an old ReplicaSet, the Deployment controller does not try again, and the rollout stalls.
labels: [kubernetes, api-fault]
subject: kube-controller-manager
needs: [nodes, simulated-kubelets]

setup:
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
  - wait:
      of: &web {apiVersion: apps/v1, kind: Deployment, name: web}
      each: object.status.?availableReplicas.orValue(0) == 2
      within: 1m

fault:
  - injectAPIFault:
      client: kube-controller-manager
      kind: fail
      verb: update
      resource: replicasets.apps
      subresource: none
      when: object.spec.replicas < oldObject.spec.replicas
  - patch: {of: *web, merge: {spec: {template: {spec: {containers: [{name: web, image: "registry.k8s.io/pause:3.10.1"}]}}}}}
  - wait: {of: *web, each: "object.status.?availableReplicas.orValue(0) == 3", within: 1m}
  - waitQuiet: {client: kube-controller-manager}
  - endAPIFault: {name: fail}

# Any change to the Deployment wakes its controller.
remedy:
  - patch: {of: *web, merge: {metadata: {annotations: {example.com/nudged: "true"}}}}

expect:
  - name: the rollout ends
    eventually:
      of: *web
      each: "[object.status.?replicas, object.status.?updatedReplicas].all(n, n.orValue(0) == 2)"
      within: 20s

keep:
  - name: two pods are available throughout
    always: {of: *web, each: "object.status.?availableReplicas.orValue(0) >= 2"}
