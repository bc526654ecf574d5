# Azure's in-tree cloud provider, inside the kube-controller-manager of 1.16.2, which
# runs only its attach/detach controller. Its versions differ in the provider alone.
params:
  cloudProviderVersion: 1.16.4
component:
  name: azure-cloud-provider
  module: k8s.io/kubernetes
  package: cmd/kube-controller-manager
  version: ${{ cloudProviderVersion }}
  builds:
    # Kubernetes has tagged its libraries since 1.16.4. Earlier releases are known by their commits.
    1.16.1: {base: v1.16.2, siblings: v0.16.4, replace: {k8s.io/legacy-cloud-providers: v0.0.0-20191003003732-7d49cdad1c12}}
    1.16.2: {base: v1.16.2, siblings: v0.16.4, replace: {k8s.io/legacy-cloud-providers: v0.0.0-20191016115753-cf0698c3a16b}}
    1.16.4: {base: v1.16.2, siblings: v0.16.4, replace: {k8s.io/legacy-cloud-providers: v0.16.4}}
    1.16.9: {base: v1.16.2, siblings: v0.16.4, replace: {k8s.io/legacy-cloud-providers: v0.16.9}}
    1.16.10: {base: v1.16.2, siblings: v0.16.4, replace: {k8s.io/legacy-cloud-providers: v0.16.10}}
  fallback: disk-driver
  azure: {}
  replaces: [attachdetach]
  args:
    - --kubeconfig=${{ kubeconfig }}
    - --cloud-provider=azure
    - --cloud-config=${{ azureConfig }}
    - --controllers=attachdetach
    - --leader-elect=false
    # Without these two it listens on every interface.
    - --port=0
    - --secure-port=0
    - --flex-volume-plugin-dir=${{ dir }}/flex
    # With any of these it waits for a beta API that today's servers do not have.
    - --feature-gates=CSIMigration=false,CSINodeInfo=false,CSIDriverRegistry=false
    - --v=2
  ready:
    of: {log: azure-cloud-provider}
    all: objects.exists(line, line.text.contains("Caches are synced for attach detach"))
