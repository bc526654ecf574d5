# Cilium's operator, for agents that run in the arm's namespace. It installs its own CRDs.
needs: [simulated-kubelets] # so that it never meets a cluster's own Cilium
params:
  # Before 1.19 its socket under /var/run cannot be moved, and from 1.20 it keeps a log there.
  ciliumVersion: v1.19.11
  ciliumSource: ""
component:
  name: cilium-operator
  module: github.com/cilium/cilium
  package: operator
  version: ${{ ciliumVersion }}
  source: ${{ ciliumSource }}
  fallback: cni
  isolated: true
  args:
    - --k8s-kubeconfig-path=${{ kubeconfig }}
    - --k8s-namespace=${{ namespace }}
    - --identity-allocation-mode=crd
    - --ipam=kubernetes
    - --enable-gops=false
    - --operator-api-serve-addr=127.0.0.1:${{ ports.api }}
    - --shell-sock-path=${{ dir }}/shell.sock
    - --unmanaged-pod-watcher-interval=0 # it would delete the pods of the cluster's DNS
  ready:
    of: {log: cilium-operator}
    all: objects.exists(line, line.text.contains("Managing Cilium Node Taints"))
