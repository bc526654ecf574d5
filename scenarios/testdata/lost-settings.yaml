apiVersion: relapse/v1
kind: Scenario
name: lost-settings
params: {name: settings}
setup:
  - &settings
    apply:
      object: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${{ name }}"}}
fault:
  - deleteConfig: {name: "${{ name }}"}
remedy:
  - *settings
expect:
  - name: ${{ name }} is there
    eventually:
      of: {apiVersion: v1, kind: ConfigMap, name: "${{ name }}"}
      all: size(objects) == 1
      within: 500ms
