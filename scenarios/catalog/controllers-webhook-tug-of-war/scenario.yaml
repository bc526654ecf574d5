apiVersion: relapse/v1
kind: Scenario
name: controllers-webhook-tug-of-war
summary: A policy engine and AKS's admissions enforcer undo each other's writes to a webhook configuration, without end.
incident: https://github.com/kyverno/kyverno/issues/6539
labels: [controllers, admission]
subject: writer/admissionsenforcer
needs: [host-webhooks]

setup:
  - serveWebhook:
      name: policies
      rules: [{operations: [CREATE], apiGroups: [""], resources: [secrets]}]
      namespaceSelector: kubernetes.io/metadata.name=${{ namespace }}
      deny: "!('team' in object.metadata.?labels.orValue({}))"
      message: the label team is required
  # The policy engine keeps the selector as it wants it.
  - startWriter:
      name: kyverno
      object:
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingWebhookConfiguration
        metadata: {name: policies}
        webhooks:
          - name: policies.webhooks.relapse
            namespaceSelector:
              matchExpressions:
                - &ours {key: kubernetes.io/metadata.name, operator: In, values: ["${{ namespace }}"]}

guard:
  - patch:
      of: &configuration {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, name: policies}
      merge: {metadata: {annotations: {admissions.enforcer/disabled: "true"}}}

fault:
  # The enforcer keeps webhooks away from the platform's own namespaces.
  - startWriter:
      name: admissionsenforcer
      object:
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingWebhookConfiguration
        metadata: {name: policies}
        webhooks:
          - name: policies.webhooks.relapse
            namespaceSelector:
              matchExpressions:
                - *ours
                - {key: control-plane, operator: DoesNotExist}
      unless: object.metadata.?annotations[?'admissions.enforcer/disabled'].orValue('') == 'true'

expect:
  - name: with no change in input, the generation stops rising
    settles:
      of: *configuration
      value: object.metadata.generation
      for: 2s
      within: 2s

keep:
  - name: the policy is still enforced
    denies:
      object: {apiVersion: v1, kind: Secret, metadata: {name: unowned}}
      message: the label team is required
