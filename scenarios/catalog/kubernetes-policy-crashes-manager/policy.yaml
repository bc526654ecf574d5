# Refuses a CustomResourceDefinition whose schema has additionalProperties: true.
# An admission policy on such a resource crashes the controller manager.
#
# Apply it to a cluster of Kubernetes 1.30 or later:
#   kubectl apply -f policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: no-additional-properties-true
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [customresourcedefinitions]
  matchConditions:
    # One that is older than this policy can still be labelled and deleted.
    - name: versions-change
      expression: oldObject == null || object.spec.versions != oldObject.spec.versions
  validations:
    # CEL cannot walk a schema of any depth, so this searches it as text.
    - expression: >-
        !'%s'.format([dyn(object.spec.versions)]).contains('"additionalProperties":true')
      message: >-
        an admission policy on a schema with additionalProperties: true crashes kube-controller-manager.
        Use x-kubernetes-preserve-unknown-fields: true in its place
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: no-additional-properties-true
spec:
  policyName: no-additional-properties-true
  validationActions: [Deny]
