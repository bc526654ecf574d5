apiVersion: relapse/v1
kind: Scenario
name: component
control: none
components:
  - name: op
    command: [sh, -c, 'cat "$KUBECONFIG"; exec sleep 600']
    serviceAccount: op-system/manager
    objects:
      - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: op}}
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: manager, namespace: op-system}}
fault:
  - restartController: {name: op}
expect:
  - name: it is back
    eventually: {of: {component: op}, each: object.running && object.restarts == 1, baseline: false}
