# Lets only Cluster API change or remove a label of a Machine that a MachineSet
# owns. Anyone may add one. A Machine that leaves its set's selector is replaced,
# and never deleted.
#
# Check the controller's user name below, then apply it to a management cluster
# of Kubernetes 1.30 or later:
#   kubectl apply -f policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: capi-machines-keep-labels
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [machines]
  matchConditions:
    - name: not-the-controller
      expression: request.userInfo.username != 'system:serviceaccount:capi-system:capi-manager'
    - name: owned-by-a-set
      expression: object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'MachineSet')
  variables:
    - name: changed
      expression: >-
        oldObject.metadata.?labels.orValue({}).filter(key, object.metadata.?labels[?key] != oldObject.metadata.labels[?key])
  validations:
    - expression: size(variables.changed) == 0
      messageExpression: >-
        'a change to the label ' + variables.changed[0] + ' may take this Machine out of the selector of its MachineSet, ' +
        'which would then make another. Change spec.template.metadata.labels of its owner'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: capi-machines-keep-labels
spec:
  policyName: capi-machines-keep-labels
  validationActions: [Deny]
