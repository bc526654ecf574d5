# Refuses an update that leaves a MachineDeployment paused with a template that
# needs a rollout. Cluster API v1.13.6 panics on that at every reconcile.
#
# Apply it to a management cluster of Kubernetes 1.30 or later:
#   kubectl apply -f policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: capi-no-rollout-while-paused
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [machinedeployments]
  matchConditions:
    - name: paused
      expression: object.spec.?paused.orValue(false) == true
  validations:
    - expression: >-
        ['version', 'infrastructureRef', 'bootstrap', 'failureDomain'].all(field,
          dyn(object.spec.template.spec)[?field] == dyn(oldObject.spec.template.spec)[?field])
      message: >-
        a paused MachineDeployment with a new template panics Cluster API's controller, and stops scaling.
        Set spec.paused to false in the update that changes the template
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: capi-no-rollout-while-paused
spec:
  policyName: capi-no-rollout-while-paused
  validationActions: [Deny]
