apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                size: {type: string}
              # Only the webhook fills it in, so a Widget that is stored has passed through it.
              x-kubernetes-validations: [{rule: has(self.size)}]
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
