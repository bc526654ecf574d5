apiVersion: relapse/v1
kind: Scenario
name: every-check
summary: A ConfigMap loses its tier and gets it back, under a check of each kind.
labels: [config]
params: {tier: gold}
setup:
  - apply:
      object: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {tier: "${{ tier }}"}}
  - run: {command: ["true"], timeout: 1m}
fault:
  - patch:
      of: &settings {apiVersion: v1, kind: ConfigMap, name: settings}
      merge: {data: {tier: lead}}
remedy:
  - patch: {of: *settings, merge: {data: {tier: "${{ tier }}"}}}
expect:
  - name: the tier comes back
    eventually: {of: *settings, each: 'object.data.tier == "${{ tier }}"', within: 500ms}
keep:
  - name: there is one
    always: {of: *settings, all: size(objects) == 1, for: 100ms}
  - name: it is never made anew
    preserved: {of: *settings, value: object.metadata.uid, for: 100ms}
  - name: it comes to rest
    settles: {of: *settings, for: 100ms}
  - name: others can be made
    admits: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: other}}}
  - name: a bad key is refused
    denies: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: bad}, data: {"a b": c}}, message: valid config key}
