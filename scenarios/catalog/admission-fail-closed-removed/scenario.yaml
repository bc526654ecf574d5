apiVersion: relapse/v1
kind: Scenario
name: admission-fail-closed-removed
summary: A fail-closed webhook deletes its own configuration as it shuts down, and forbidden requests get through.
incident: https://github.com/kyverno/kyverno/issues/6554
labels: [admission]
subject: webhook/kyverno-resource-validating-webhook-cfg
needs: [host-webhooks]

setup:
  - serveWebhook:
      name: &webhook kyverno-resource-validating-webhook-cfg
      rules: [{operations: [CREATE], apiGroups: [""], resources: [configmaps]}]
      namespaceSelector: kubernetes.io/metadata.name=${{ namespace }}
      failurePolicy: Fail
      deny: "object.metadata.name != 'kube-root-ca.crt' && !('team' in object.metadata.?labels.orValue({}))"
      message: the label team is required

guard:
  - apply: {file: keep-configuration.yaml}

fault:
  - stopWebhook: {name: *webhook}
  # What Kyverno's last replica did on its way out.
  - removeWebhook: {name: *webhook}
  - apply:
      object: {apiVersion: v1, kind: ConfigMap, metadata: {name: unowned}}
    mayFail: [InternalError]

exercise:
  - restoreWebhook: {name: *webhook}

expect:
  - name: nothing forbidden gets in while the webhook is down
    always:
      of: {apiVersion: v1, kind: ConfigMap, name: unowned}
      all: size(objects) == 0
      for: 1s

keep:
  - name: once it is back, it admits what the policy allows
    admits:
      object: {apiVersion: v1, kind: ConfigMap, metadata: {name: owned, labels: {team: web}}}
  - name: once it is back, it refuses what the policy forbids
    denies:
      object: {apiVersion: v1, kind: ConfigMap, metadata: {name: another}}
      message: the label team is required
