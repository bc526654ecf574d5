apiVersion: relapse/v1
kind: Scenario
name: kubernetes-mirrored-slice-lost
summary: After the controller manager restarts, a mirrored EndpointSlice that is deleted never comes back.
incident: https://github.com/kubernetes/kubernetes/issues/112143
labels: [kubernetes, version, other-versions]
subject: kube-controller-manager
needs: [control-plane]
control:
  kubernetes: {version: 1.30.3}

setup:
  - apply:
      object: {apiVersion: v1, kind: Service, metadata: {name: database}, spec: &service {ports: [{port: 5432}]}}
  - apply:
      object:
        apiVersion: v1
        kind: Endpoints
        metadata: {name: database}
        subsets: &subsets [{addresses: [{ip: 192.0.2.10}], ports: [{port: 5432}]}]
  - wait:
      of: &slices {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, selector: kubernetes.io/service-name=database}
      all: size(objects) == 1
      within: 1m

fault:
  - restartController: {name: kube-controller-manager}
  # The first pass of the new process would replace a missing slice. It is over
  # once a Service that came later has been mirrored.
  - apply:
      object: {apiVersion: v1, kind: Service, metadata: {name: later}, spec: *service}
  - apply:
      object: {apiVersion: v1, kind: Endpoints, metadata: {name: later}, subsets: *subsets}
  - wait:
      of: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, selector: kubernetes.io/service-name=later}
      all: size(objects) == 1
      within: 1m
      for: 2s
  - delete: {of: *slices}

expect:
  - name: the Service has an EndpointSlice with its address
    eventually:
      of: *slices
      all: size(objects) == 1 && objects[0].endpoints[0].addresses == ['192.0.2.10']
      within: pod-ready
