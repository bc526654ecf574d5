# The controller half of the Azure Disk CSI driver. It needs csi-provisioner after it,
# and the step runCSIAttacher.
params:
  diskDriverVersion: v1.34.11
  diskDriverSource: ""
component:
  name: azuredisk-csi-driver
  module: sigs.k8s.io/azuredisk-csi-driver
  package: pkg/azurediskplugin
  version: ${{ diskDriverVersion }}
  source: ${{ diskDriverSource }}
  azure: {}
  args:
    - --endpoint=unix://${{ sharedDir }}/csi.sock
    - --kubeconfig=${{ kubeconfig }}
    # Its settings come from relapse's file, and it fails without them.
    - --cloud-config-secret-name=
    - --allow-empty-cloud-config=false
    - --disable-avset-nodes=true
    - --v=2
  objects:
    - apiVersion: storage.k8s.io/v1
      kind: CSIDriver
      metadata: {name: disk.csi.azure.com}
      spec: {attachRequired: true}
    - apiVersion: storage.k8s.io/v1
      kind: StorageClass
      metadata: {name: managed-csi}
      provisioner: disk.csi.azure.com
      parameters: {skuName: StandardSSD_LRS}
      allowVolumeExpansion: true
