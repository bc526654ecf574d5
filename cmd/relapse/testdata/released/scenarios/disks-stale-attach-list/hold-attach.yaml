# Keeps the driver from reporting an attach on the blue node, so that one disk
# is in mid-attach for as long as the remedy runs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: hold-attach}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [storage.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [volumeattachments/status]}
  validations:
    - expression: "!object.spec.nodeName.startsWith('aks-blue-')"
      message: the scenario holds this disk in mid-attach
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: hold-attach}
spec: {policyName: hold-attach, validationActions: [Deny]}
