apiVersion: relapse/v1
kind: Scenario
name: webhook
components:
  - name: op
    command: [sleep, "600"]
    objects:
      - apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingWebhookConfiguration
        metadata: {name: op}
        webhooks: [{name: op.example.com, clientConfig: {service: {namespace: system, name: op}}}]
expect:
  - {name: it runs, always: {of: {component: op}, each: object.running}}
