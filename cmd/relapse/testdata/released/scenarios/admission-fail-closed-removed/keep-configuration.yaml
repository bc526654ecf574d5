# Only an uninstall, which says so first, may delete the webhook configuration.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keep-policy-webhook
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [validatingwebhookconfigurations]
        resourceNames: [kyverno-resource-validating-webhook-cfg]
  validations:
    - expression: "'example.com/uninstall' in oldObject.metadata.?annotations.orValue({})"
      message: deleting this turns off every policy; to uninstall, annotate it with example.com/uninstall first
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keep-policy-webhook
spec:
  policyName: keep-policy-webhook
  validationActions: [Deny]
