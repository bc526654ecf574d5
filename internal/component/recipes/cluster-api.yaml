# Cluster API's core controller, with an infrastructure provider that does nothing.
needs: [host-webhooks]
params:
  capiVersion: v1.13.6
  capiSource: ""
component:
  name: cluster-api
  module: sigs.k8s.io/cluster-api
  version: ${{ capiVersion }}
  source: ${{ capiSource }}
  roots: [., core] # it moved in v1.14
  install: [config/default]
  serviceAccount: capi-system/capi-manager
  args:
    - --webhook-port=${{ ports.webhook }} # on every interface: there is no flag for the address
    - --webhook-cert-dir=${{ certDir }}
    - --health-addr=0
    - --diagnostics-address=127.0.0.1:${{ ports.metrics }}
    - --insecure-diagnostics
  env:
    GOGC: "400"
    POD_NAME: "" # with a pod's name, as when relapse runs in one, it would look for that pod
  objects:
    # Real providers bring roles for their kinds. A scenario's own stubs need none.
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata: {name: capi-manager-admin}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
      subjects: [{kind: ServiceAccount, namespace: capi-system, name: capi-manager}]
    # The provider has no controller, so Machines are made and never provisioned.
    - apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata:
        name: stubclusters.infrastructure.cluster.x-k8s.io
        # These tell each generation of Cluster API which version to use.
        labels: &labels {cluster.x-k8s.io/v1beta1: v1beta1, cluster.x-k8s.io/v1beta2: v1beta1, cluster.x-k8s.io/provider: cluster-api}
      spec: &stub
        group: infrastructure.cluster.x-k8s.io
        names: {kind: StubCluster, plural: stubclusters}
        scope: Namespaced
        versions:
          - name: v1beta1
            served: true
            storage: true
            subresources: {status: {}}
            schema:
              openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: stubmachines.infrastructure.cluster.x-k8s.io, labels: *labels}
      spec:
        <<: *stub
        names: {kind: StubMachine, plural: stubmachines}
    - apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: stubmachinetemplates.infrastructure.cluster.x-k8s.io, labels: *labels}
      spec:
        <<: *stub
        names: {kind: StubMachineTemplate, plural: stubmachinetemplates}
