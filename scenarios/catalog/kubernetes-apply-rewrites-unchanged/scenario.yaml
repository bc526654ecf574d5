apiVersion: relapse/v1
kind: Scenario
name: kubernetes-apply-rewrites-unchanged
summary: Applying an unchanged manifest that has an empty map is a write each time, so an agent that keeps applying it never comes to rest.
incident: https://github.com/kubernetes/kubernetes/issues/124050
labels: [kubernetes, version, other-versions]
subject: kube-apiserver
control:
  kubernetes: {version: 1.30.3}

fault:
  - startWriter:
      name: gitops
      every: 500ms
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 0
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}, annotations: {}}
            spec:
              containers: [{name: web, image: "registry.k8s.io/pause:3.10.1"}]
  # After this, the Deployment controller has nothing left to write.
  - wait:
      of: &deployment {apiVersion: apps/v1, kind: Deployment, name: web}
      each: object.?status.?conditions.orValue([]).exists(c, c.reason == 'NewReplicaSetAvailable')
      within: 1m

expect:
  - name: the Deployment is not written again
    settles:
      of: *deployment
      within: 2s
      for: 4s
