apiVersion: relapse/v1
kind: Scenario
name: hunt-endpoints
summary: A Service follows its pod as that comes and goes, and is deleted.
subject: kube-controller-manager
needs: [nodes, simulated-kubelets]

exercise:
  - apply:
      object:
        apiVersion: v1
        kind: Service
        metadata: {name: web}
        spec:
          selector: {app: web}
          ports: [{port: 80}]
  - apply:
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: web-a, labels: {app: web}}
        spec:
          containers: [{name: web, image: "registry.k8s.io/pause:3.10.1"}]
  - wait:
      of: {apiVersion: v1, kind: Endpoints, name: web}
      each: object.?subsets.orValue([]).exists(s, has(s.addresses))
      within: 1m
  - delete: {of: {apiVersion: v1, kind: Pod, name: web-a}}
  - delete: {of: {apiVersion: v1, kind: Service, name: web}}
