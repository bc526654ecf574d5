apiVersion: relapse/v1
kind: Scenario
name: kubernetes-deleted-service-regains-endpoints
summary: While its watch of Services lags, the controller manager makes a deleted Service's Endpoints again.
labels: [kubernetes, api-fault]
subject: kube-controller-manager

setup:
  - apply:
      object: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
  - wait: {of: &endpoints {apiVersion: v1, kind: Endpoints}, all: size(objects) == 1, within: 1m}

# The controller leaves a Service without a selector alone.
guard:
  - patch: {of: &web {apiVersion: v1, kind: Service, name: web}, merge: {spec: {selector: null}}}

fault:
  - waitQuiet: {client: kube-controller-manager}
  - injectAPIFault: {client: kube-controller-manager, kind: holdWatch, resource: services, duration: 5s}
  - delete: {of: *web}

expect:
  - name: the Endpoints are not made a second time
    always:
      of: {writes: kube-controller-manager}
      all: '!objects.exists(write, write.verb == "create" && write.resource == "endpoints" && write.changed)'
      mayBeEmpty: true
      for: 5s

keep:
  - name: the Endpoints go in the end
    eventually: {of: *endpoints, all: size(objects) == 0, within: 30s, baseline: false}
