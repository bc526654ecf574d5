apiVersion: relapse/v1
kind: Scenario
name: own-module
needs: [azure]
params: {signal: "0"}
setup:
  - terraform: {module: network}
  - run: {command: [sh, -c, "kill -${{ signal }} $PPID"]}
expect:
  - name: the module's network has the run's tags
    eventually:
      of: {azure: virtualNetworks, name: theirs}
      each: size(object.tags) == 3
