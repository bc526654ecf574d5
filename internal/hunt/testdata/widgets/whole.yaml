apiVersion: relapse/v1
kind: Scenario
name: widgets
params: {program: widgets, bug: none}
components:
  - name: widgets
    command: ["${{ program }}", "-bug=${{ bug }}"]
    install: [crd.yaml]

exercise:
  - apply:
      object: {apiVersion: example.com/v1, kind: Widget, metadata: {name: demo}, spec: {size: 1, color: red}}
  - wait:
      of: &demo {apiVersion: example.com/v1, kind: Widget, name: demo}
      each: object.?status.?observedGeneration.orValue(0) == 1
      within: 1m
  - patch: {of: *demo, merge: {spec: {size: 2, color: blue}}}
  - delete: {of: {apiVersion: v1, kind: ConfigMap, selector: role=part}}
  - delete: {of: *demo}
