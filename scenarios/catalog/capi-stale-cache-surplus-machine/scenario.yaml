apiVersion: relapse/v1
kind: Scenario
name: capi-stale-cache-surplus-machine
summary: When its watch of Machines lags by more than 10 seconds, a MachineSet makes a Machine too many.
incident: https://github.com/kubernetes-sigs/cluster-api/pull/13737
labels: [capi, api-fault, version, slow-build]
subject: cluster-api
needs: [cluster-api]
params: {capiVersion: v1.14.2}
control:
  params: {capiVersion: v1.13.6}

setup:
  - apply: {file: ../capi-set-name-selector/cluster.yaml}
  - apply: {file: ../capi-crash-orphans-infrastructure/set.yaml}
  # The controller is at work before any window opens.
  - wait:
      of: &set {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: workers}
      each: object.?status.?selector.orValue('') != ''
      within: 1m

fault:
  - injectAPIFault: {client: cluster-api, kind: holdWatch, resource: machines, duration: 15s}
  - patch: {of: *set, merge: {spec: {replicas: 1}}}

expect:
  - name: at most one Machine
    always: {of: &machines {apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine}, all: size(objects) <= 1, for: 25s}

keep:
  - name: the set has its Machine
    eventually: {of: *machines, all: size(objects) == 1, within: 30s}
