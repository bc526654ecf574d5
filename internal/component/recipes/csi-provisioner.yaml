# Kubernetes' external-provisioner, for a CSI driver that is listed before it and
# listens on ${{ sharedDir }}/csi.sock.
params:
  provisionerVersion: v6.4.1
  provisionerSource: ""
component:
  name: csi-provisioner
  module: github.com/kubernetes-csi/external-provisioner/v6
  package: cmd/csi-provisioner
  version: ${{ provisionerVersion }}
  source: ${{ provisionerSource }}
  isolated: true
  args:
    - --csi-address=${{ sharedDir }}/csi.sock
    - --kubeconfig=${{ kubeconfig }}
    - --extra-create-metadata=true
    - --timeout=30s # as the Azure Disk driver's chart has it
    - --v=2
  ready:
    of: {log: csi-provisioner}
    all: objects.exists(line, line.text.contains("Started provisioner controller"))
