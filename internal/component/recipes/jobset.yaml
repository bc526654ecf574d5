# JobSet, which runs a group of Jobs as one.
needs: [host-webhooks]
params:
  jobsetVersion: v0.12.0
  jobsetSource: ""
component:
  name: jobset
  module: sigs.k8s.io/jobset
  version: ${{ jobsetVersion }}
  source: ${{ jobsetSource }}
  install: [config/default]
  serviceAccount: jobset-system/jobset-controller-manager
  args:
    - --config=${{ dir }}/config.yaml
    - --metrics-bind-address=0
    - --health-probe-bind-address=127.0.0.1:${{ ports.health }}
    - --leader-elect=false
  files:
    config.yaml: |
      apiVersion: config.jobset.x-k8s.io/v1alpha1
      kind: Configuration
      webhook: {host: "${{ host }}", port: ${{ ports.webhook }}, certDir: "${{ certDir }}"}
      internalCertManagement: {enable: false}
