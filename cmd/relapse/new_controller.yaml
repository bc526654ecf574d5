# yaml-language-server: $schema=scenario.schema.json
apiVersion: relapse/v1
kind: Scenario
name: [[ yaml .Name ]]
summary: The controller is killed while it works on its samples, and still brings them to rest.
control: none # a plain resilience test, with no control arm

components:
  - name: [[ yaml .Component ]]
    source: [[ yaml .Source ]] # built at each run
    package: [[ yaml .Package ]]
    install: [[ yaml .Install ]]
[[- with .ServiceAccount ]]
    serviceAccount: [[ yaml . ]]
[[- end ]]
[[- with .Args ]]
    args:
[[- range . ]]
      - [[ yaml . ]]
[[- end ]]
[[- end ]]
[[- with .Env ]]
    env: [[ yaml . ]]
[[- end ]]
[[- with .WebhookPort ]]
    # The program has no flag for this port, so arms take turns. With one, such
    # as --webhook-port=${{ ports.webhook }}, they run side by side.
    ports: {webhook: [[ . ]]}
[[- end ]]

# The controller is killed while it works on the samples. To restart it at rest,
# move the apply to setup, and wait there for your own sign, such as a Ready condition.
fault:
  - apply: {file: samples.yaml}
  - restartController: {name: [[ yaml .Component ]]}

expect:
  - name: the controller never exits by itself
    always:
      of: {component: [[ yaml .Component ]]}
      each: object.exits == 0
  - name: it logs no panic, and lacks no permission
    always:
      of: {log: [[ yaml .Component ]]}
      each: "!object.text.matches('^panic:|Observed a panic|is forbidden: User')"
      mayBeEmpty: true
[[- range .Samples ]]
  - name: [[ yaml (printf "the %s comes to rest" .GetKind) ]]
    settles:
      of: {apiVersion: [[ yaml .GetAPIVersion ]], kind: [[ yaml .GetKind ]], name: [[ yaml .GetName ]]}
      within: reconcile
[[- end ]]
  - name: the samples are still admitted
    admits: {file: samples.yaml}
