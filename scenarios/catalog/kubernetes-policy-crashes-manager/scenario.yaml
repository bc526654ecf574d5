apiVersion: relapse/v1
kind: Scenario
name: kubernetes-policy-crashes-manager
summary: "An admission policy on a custom resource whose schema has additionalProperties: true crashes the controller manager."
incident: https://github.com/kubernetes/kubernetes/issues/135145
labels: [kubernetes, admission]
subject: kube-controller-manager
needs: [control-plane]
kubernetes: {minVersion: 1.30.0}
control:
  kubernetes: {version: 1.34.3}

guard:
  - apply: {file: policy.yaml}

fault:
  - apply: {file: widgets.yaml}
  # A policy is type-checked once, against the schemas that are published by then.
  - wait: &published
      of: {apiVersion: v1, kind: Namespace, name: default}
      all: size(objects) == 1
      for: 2s
  - apply:
      object:
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {name: "widgets-${{ namespace }}"}
        spec:
          matchConstraints:
            resourceRules: [{apiGroups: ["${{ namespace }}.example.com"], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]
          validations: [{expression: has(object.spec.settings)}]

exercise:
  - apply: {file: gadgets.yaml}
  - wait: *published
  - apply:
      object:
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {name: "gadgets-${{ namespace }}"}
        spec:
          matchConstraints:
            resourceRules: [{apiGroups: ["${{ namespace }}.example.com"], apiVersions: [v1], operations: [CREATE], resources: [gadgets]}]
          validations: [{expression: has(object.spec.misspelt)}]

expect:
  - name: the controller manager keeps running
    always:
      of: {component: kube-controller-manager}
      each: object.exits == 0
      for: reconcile

keep:
  # Only a type check against the schema can find the misspelt field.
  - name: a schema with x-kubernetes-preserve-unknown-fields is admitted, and a policy on it is type-checked
    eventually:
      of: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, name: "gadgets-${{ namespace }}"}
      each: size(object.?status.?typeChecking.?expressionWarnings.orValue([])) == 1
      within: 30s
