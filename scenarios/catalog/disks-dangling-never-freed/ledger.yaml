apiVersion: v1
kind: Pod
metadata: {name: ledger}
spec:
  nodeSelector: {kubernetes.azure.com/agentpool: system}
  containers:
    - name: ledger
      image: registry.k8s.io/pause:3.10
      volumeMounts: [{name: data, mountPath: /data}]
  volumes:
    - name: data
      azureDisk:
        kind: Managed
        diskName: ledger
        diskURI: /subscriptions/${{ subscription }}/resourceGroups/${{ nodeResourceGroup }}/providers/Microsoft.Compute/disks/ledger
